import { useLiveness } from "../hooks/useLiveness";
import type { Source } from "../source";

/** Says when what is on screen may be out of date. */
export function Notice({ source }: { source: Source }) {
  const isLive = useLiveness(source);
  if (isLive && !source.isSlow) return null;
  const who = source.canFetch ? "The kernel" : "The server";
  return (
    <p class={`fnb-notice ${isLive ? "fnb-floating" : ""}`} role="alert">
      {isLive
        ? `${who} has not answered yet. It may be busy, or reading a lot.`
        : "No longer live: the kernel has restarted or stopped. Run the cell again to go on."}
    </p>
  );
}
