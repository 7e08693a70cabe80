export function count(value: number): string {
  return value.toLocaleString("en-US");
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function size(bytes: number): string {
  const units = ["B", "kB", "MB", "GB", "TB"];
  let scaled = bytes;
  let unit = 0;
  for (; scaled >= 999.95 && unit < units.length - 1; unit++) scaled /= 1000;
  return `${scaled.toFixed(unit ? 1 : 0)} ${units[unit]}`;
}

const TIME_UNITS = [
  ["ms", 0.001],
  ["s", 1],
  ["min", 60],
  ["h", 3600],
] as const;

function unitOf(seconds: number): readonly [string, number] {
  return TIME_UNITS[[1, 100, 6000].filter((least) => seconds >= least).length] ?? TIME_UNITS[0];
}

export function duration(seconds: number): string {
  const [unit, length] = unitOf(seconds);
  return `${(seconds / length).toFixed(unit === "ms" ? 0 : 1)} ${unit}`;
}

/** Up to seven round times from 0 on, in seconds. */
export function ticksUpTo(seconds: number): { at: number; label: string }[] {
  if (!(seconds > 0 && seconds < Infinity)) return [];
  const [unit, length] = unitOf(seconds);
  const least = seconds / length / 6;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  return Array.from({ length: Math.floor(seconds / length / step) + 1 }, (_, index) => ({
    at: index * step * length,
    label: index ? `${Number((index * step).toPrecision(6))} ${unit}` : "0",
  }));
}

/** Never rounds some to none, or most to all. */
export function share(part: number, whole: number): string {
  const percent = whole ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 1) return "<1%";
  return percent > 99 && percent < 100 ? ">99%" : `${Math.round(percent)}%`;
}

const MOMENT = /^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)/;

/** The two ends of an axis, in as few characters as tell them apart. "≈" marks a rounding. */
export function endsOf(low: string, high: string): string[] {
  const [first, last] = [MOMENT.exec(low), MOMENT.exec(high)];
  if (first && last) {
    const part = first[1] === last[1] ? 2 : 1;
    return [first[part] ?? "", last[part] ?? ""];
  }
  const ends = [rounded(low), rounded(high)];
  return Number(ends[0]?.replace("≈", "")) === Number(ends[1]?.replace("≈", ""))
    ? [low, high]
    : ends;
}

function rounded(text: string): string {
  if (text.length <= 7 || !Number.isFinite(Number(text))) return text;
  const short = Number(Number(text).toPrecision(3));
  const isPlain = Math.abs(short) >= 1e-3 && Math.abs(short) < 1e6;
  const spelled = isPlain || !short ? String(short) : short.toExponential().replace("e+", "e");
  return short === Number(text) && Math.abs(short) < 2 ** 53 ? spelled : `≈ ${spelled}`;
}
