// A bundle of its own, since it needs Node's network modules, which would slow every start.
export { default as postgres } from "postgres";
