// Where answers come from: a kernel or the Jupyter server.

import type { Refusal, Replies } from "./model";

type OpGiving<Reply> = { [Op in keyof Replies]: Replies[Op] extends Reply ? Op : never };

/** A request that is answered with a `Reply`. */
export interface Request<Reply = unknown> {
  op: OpGiving<Reply>[keyof Replies];
  [key: string]: unknown;
}
export type Transport = (request: { op: string }) => Promise<unknown>;

export class Source {
  private background: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly transport: Transport,
    /** Whether the user may lift the read policy. In the server only an administrator can. */
    readonly canFetch: boolean,
  ) {}

  async ask<T>(request: Request<NoInfer<T>>): Promise<T> {
    const reply = (await this.transport(request)) as T & Partial<Refusal>;
    if (reply.error !== undefined) throw new Error(reply.error);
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
