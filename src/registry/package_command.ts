export * from "../guardfile/package_command.ts";
