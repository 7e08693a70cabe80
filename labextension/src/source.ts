// Where answers come from: a kernel or the Jupyter server.

import type { Replies as ExplorerReplies, Requests as ExplorerRequests, Refusal } from "./model";
import type { ResolverReplies, ResolverRequests } from "./resolverModel";

type Replies = ExplorerReplies & ResolverReplies;
type Requests = ExplorerRequests & ResolverRequests;

/** A request that is answered with a `Reply`. */
export type Request<Reply = unknown> = {
  [Op in keyof Replies]: Replies[Op] extends Reply ? { op: Op } & Requests[Op] : never;
}[keyof Replies];
export type Transport = (request: { op: string }) => Promise<unknown>;

const SLOW_MS = 5000;
const GONE = "This view is no longer live: its kernel has restarted or stopped.";

export class Refused extends Error {
  constructor(
    message: string,
    readonly field?: string,
  ) {
    super(message);
  }
}

export class Source {
  isLive = true;
  private background: Promise<unknown> = Promise.resolve();
  private readonly overdue = new Set<unknown>();
  private readonly waiting = new Set<(error: Error) => void>();
  private readonly listeners = new Set<() => void>();

  constructor(
    private readonly transport: Transport,
    /** Whether the user may lift the read policy. In the server only an administrator can. */
    readonly canFetch: boolean,
  ) {}

  /** Whether some request has waited for so long that the user should hear of it. */
  get isSlow(): boolean {
    return this.overdue.size > 0;
  }

  async ask<T>(request: Request<NoInfer<T>>): Promise<T> {
    const reply = (await this.send(request)) as T & Partial<Refusal>;
    if (reply.error !== undefined) throw new Refused(reply.error, reply.field);
    return reply;
  }

  /** One at a time, so that a click never waits behind a crowd. Skipped once unwanted. */
  askWhenIdle<T>(request: Request<T>, isWanted: () => boolean): Promise<T | undefined> {
    const answer = this.background.then(() => (isWanted() ? this.ask<T>(request) : undefined));
    this.background = answer.catch(() => undefined);
    return answer;
  }

  /** Nobody will answer any more, so all requests fail, also those that are waiting. */
  lose(): void {
    this.isLive = false;
    for (const reject of this.waiting) reject(new Error(GONE));
    this.announce();
  }

  /** Hears when `isLive` or `isSlow` changes. The result stops that. */
  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private async send(request: { op: string }): Promise<unknown> {
    if (!this.isLive) throw new Error(GONE);
    let fail: (error: Error) => void = () => {};
    const timer = setTimeout(() => this.overdue.add(fail) && this.announce(), SLOW_MS);
    try {
      return await new Promise((resolve, reject) => {
        fail = reject;
        this.waiting.add(fail);
        this.transport(request).then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
      this.waiting.delete(fail);
      if (this.overdue.delete(fail)) this.announce();
    }
  }

  private announce(): void {
    for (const listener of this.listeners) listener();
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
