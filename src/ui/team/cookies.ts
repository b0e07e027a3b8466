/** The page's own cookies. No script reads them, and no other site's POST carries them. */
export class Cookies {
  #prefix: string;

  constructor(private readonly request: Request, private readonly isSecure: boolean) {
    // With this prefix, a browser lets no sibling domain set a cookie of the same name.
    this.#prefix = isSecure ? "__Host-weir-" : "weir-";
  }

  get(name: string): string | undefined {
    const start = `${this.#prefix}${name}=`;
    const pair = this.request.headers.get("cookie")?.split(/;\s*/).find((each) => each.startsWith(start));
    return pair && new URLSearchParams(`value=${pair.slice(start.length)}`).get("value")!;
  }

  set(response: Response, name: string, value: string, lastsMs: number): Response {
    const attributes = `Path=/; Max-Age=${lastsMs / 1000}; HttpOnly; SameSite=Lax${this.isSecure ? "; Secure" : ""}`;
    response.headers.append("set-cookie", `${this.#prefix}${name}=${encodeURIComponent(value)}; ${attributes}`);
    return response;
  }
}
