// Browsers cap an element's height, so a long table's scrollbar stands for more than it spans.

export const ROW_HEIGHT = 24;
const LONGEST_TRACK = 6_000_000;

export class Track {
  /** The last row that can be at the top. */
  readonly lastFirst: number;
  /** How far the grid scrolls, in pixels. */
  readonly length: number;

  constructor(rows: number, visible: number) {
    this.lastFirst = Math.max(0, rows - visible);
    this.length = Math.min(this.lastFirst * ROW_HEIGHT, LONGEST_TRACK);
  }

  get isCompressed(): boolean {
    return this.length < this.lastFirst * ROW_HEIGHT;
  }

  clamp(row: number): number {
    return Math.max(0, Math.min(this.lastFirst, row));
  }

  rowAt(scrollTop: number): number {
    if (scrollTop >= this.length - 1) return this.lastFirst;
    return this.clamp(Math.round((scrollTop / this.length) * this.lastFirst));
  }

  offsetOf(row: number): number {
    return this.lastFirst ? (row / this.lastFirst) * this.length : 0;
  }
}
