import { useEffect, useReducer } from "preact/hooks";
import type { Source } from "../source";

/** Whether the source can still answer. The caller is also drawn again when `isSlow` changes. */
export function useLiveness(source: Source): boolean {
  const [, redraw] = useReducer((count: number, _: null) => count + 1, 0);
  useEffect(() => source.listen(() => redraw(null)), [source]);
  return source.isLive;
}
