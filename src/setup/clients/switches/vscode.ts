import type { SwitchReader } from "./switches.ts";

export const vscodeSwitches: SwitchReader = ({ file, read }) => {
  const { sandbox } = read(file);
  return () => ({ sandbox });
};
