import { cutToBytes, visible } from "./text.ts";

const MOST_PER_WINDOW = 5;
const WINDOW_MS = 60_000;
const LONGEST_RUN_MS = 15_000;
const MAX_TEXT_BYTES = 400;

const APPLE_SCRIPT = [
  "on run argv",
  "display notification (item 2 of argv) with title (item 1 of argv)",
  "end run",
];

const POWERSHELL_SCRIPT = [
  "Add-Type -AssemblyName System.Windows.Forms, System.Drawing",
  "$icon = New-Object System.Windows.Forms.NotifyIcon",
  "$icon.Icon = [System.Drawing.SystemIcons]::Information",
  "$icon.Visible = $true",
  "$icon.ShowBalloonTip(8000, $env:WEIR_NOTE_TITLE, $env:WEIR_NOTE_BODY, 'Info')",
  "Start-Sleep -Seconds 8",
  "$icon.Dispose()",
].join("; ");

export interface Notifier {
  program: string;
  args: string[];
  env?: Record<string, string>;
}

/** The command that shows a notification. The text is an argument or a variable, and never part of a script. */
export function notifierFor(os: string, title: string, body: string): Notifier {
  if (os === "darwin") {
    return { program: "osascript", args: [...APPLE_SCRIPT.flatMap((line) => ["-e", line]), "--", title, body] };
  }
  if (os === "windows") {
    return {
      program: "powershell.exe",
      // It shares weir's console, so `-WindowStyle Hidden` would hide the window in which the user works.
      args: ["-NoProfile", "-NonInteractive", "-Command", POWERSHELL_SCRIPT],
      env: { WEIR_NOTE_TITLE: title, WEIR_NOTE_BODY: body },
    };
  }
  // notify-send expands backslash escapes in the body, and the daemon then reads it as markup.
  const plain = body.replace(/[&<>\\]/g, (char) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[char] ?? "\\\\");
  return { program: "notify-send", args: ["--app-name=weir", "--", title, plain] };
}

let raisedAt: number[] = [];

/** Raises a desktop notification if the platform can. It never throws or waits, and a flood raises only a few. */
export function notifyDesktop(title: string, body: string): void {
  try {
    const now = performance.now();
    raisedAt = raisedAt.filter((time) => now - time < WINDOW_MS);
    if (Deno.env.get("WEIR_NOTIFY") === "0" || raisedAt.length >= MOST_PER_WINDOW) return;
    raisedAt.push(now);
    const shown = (text: string): string => cutToBytes(visible(text.slice(0, MAX_TEXT_BYTES)), MAX_TEXT_BYTES);
    const { program, args, env } = notifierFor(Deno.build.os, shown(title), shown(body));
    const signal = AbortSignal.timeout(LONGEST_RUN_MS);
    new Deno.Command(program, { args, env, signal, stdin: "null", stdout: "null", stderr: "null" }).spawn().unref();
  } catch {
    // No such command here. The same news is in the log and in the answer to the call.
  }
}
