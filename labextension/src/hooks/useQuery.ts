import { useEffect, useState } from "preact/hooks";
import { messageOf, type Request, type Source } from "../source";

export interface Answer<T> {
  value?: T;
  error?: string;
  /** The latest value, even if it answered an earlier request. */
  latest?: T;
}

/** The answer to the current request. Replies to earlier ones are ignored. */
export function useQuery<T>(
  source: Source,
  request: Request<T> | null,
  whenIdle = false,
): Answer<T> {
  const key = JSON.stringify(request);
  const [state, setState] = useState<Answer<T> & { key?: string; source?: Source }>({});
  useEffect(() => {
    const asked: Request<T> | null = JSON.parse(key);
    if (!asked) return;
    let current = true;
    (whenIdle ? source.askWhenIdle<T>(asked, () => current) : source.ask<T>(asked)).then(
      (value) => current && setState({ key, source, value, latest: value }),
      (error) =>
        current && setState(({ latest }) => ({ key, source, latest, error: messageOf(error) })),
    );
    return () => {
      current = false;
    };
  }, [source, key, whenIdle]);
  return state.key === key && state.source === source ? state : { latest: state.latest };
}
