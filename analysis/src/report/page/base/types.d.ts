// What the page's building blocks take.

/** What an element may hold. Text stays text, and what is false is left out. */
export type Child = Node | string | number | false | null | undefined | Child[];

/** Those named on... are listeners, and `tip` is a function that gives a tooltip. */
export type Attributes = Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>;

/** Keys of the address. Null takes one out. */
export type Place = Record<string, string | number | null | undefined>;

export interface Column<Row> {
  title: string;
  show(row: Row): Child;
  /** What it is sorted by. Without that it cannot be. */
  value?(row: Row): string | number | null | undefined;
  /** What stands in place of the title. */
  head?: Child;
  help?: string;
  text?: boolean;
  wide?: boolean;
  cell?(row: Row): Attributes;
}

export type Columns<Row> = (Column<Row> | false | null | undefined)[];

export interface TableOptions<Row> {
  /** The title of the column by which the rows come sorted. */
  sortedBy?: string;
  /** What a search finds beyond the text that is shown. */
  words?(row: Row): string;
  marked?(row: Row): boolean;
}

/** Something in a chart that can be chosen. */
export interface Point {
  x: number;
  y: number;
  tip(): string;
  /** Where choosing it leads. */
  place?: Place;
}
