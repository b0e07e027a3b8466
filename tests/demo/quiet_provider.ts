// oidc-provider warns about Deno and about keeping its state in memory, which would read as faults in the user's setup.
const warn = console.warn;
console.warn = (...words) => String(words[0]).includes("oidc-provider WARNING") || warn(...words);
