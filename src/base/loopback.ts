/** Whether a URL's host name, in the form that `URL` gives it, is this machine. */
export function isLoopbackName(hostname: string): boolean {
  return /^(localhost|\[::1\]|127(\.\d+){3})$/.test(hostname);
}
