// Where answers come from: a kernel or the Jupyter server.

export type Request = { op: string; [key: string]: unknown };
export type Transport = (request: Request) => Promise<unknown>;

export class Source {
  private background: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly transport: Transport,
    /** Whether the user may lift the read policy. In the server only an administrator can. */
    readonly canFetch: boolean,
  ) {}

  async ask<T>(request: Request): Promise<T> {
    const reply = (await this.transport(request)) as T & { error?: string };
    if (reply.error !== undefined) throw new Error(reply.error);
    return reply;
  }

  /** One at a time, so that a click never waits behind a crowd. Skipped once unwanted. */
  askWhenIdle<T>(request: Request, isWanted: () => boolean): Promise<T | undefined> {
    const answer = this.background.then(() => (isWanted() ? this.ask<T>(request) : undefined));
    this.background = answer.catch(() => undefined);
    return answer;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
