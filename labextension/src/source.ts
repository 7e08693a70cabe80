// Where answers come from: a kernel or the Jupyter server.

import type { Replies as ExplorerReplies, Refusal } from "./model";
import type { ResolverReplies } from "./resolverModel";

type Replies = ExplorerReplies & ResolverReplies;

type OpGiving<Reply> = { [Op in keyof Replies]: Replies[Op] extends Reply ? Op : never };

/** A request that is answered with a `Reply`. */
export interface Request<Reply = unknown> {
  op: OpGiving<Reply>[keyof Replies];
  [key: string]: unknown;
}
export type Transport = (request: { op: string }) => Promise<unknown>;

export class Refused extends Error {
  constructor(
    message: string,
    readonly field?: string,
  ) {
    super(message);
  }
}

export class Source {
  private background: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly transport: Transport,
    /** Whether the user may lift the read policy. In the server only an administrator can. */
    readonly canFetch: boolean,
  ) {}

  async ask<T>(request: Request<NoInfer<T>>): Promise<T> {
    const reply = (await this.transport(request)) as T & Partial<Refusal>;
    if (reply.error !== undefined) throw new Refused(reply.error, reply.field);
    return reply;
  }

  /** One at a time, so that a click never waits behind a crowd. Skipped once unwanted. */
  askWhenIdle<T>(request: Request<T>, isWanted: () => boolean): Promise<T | undefined> {
    const answer = this.background.then(() => (isWanted() ? this.ask<T>(request) : undefined));
    this.background = answer.catch(() => undefined);
    return answer;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
