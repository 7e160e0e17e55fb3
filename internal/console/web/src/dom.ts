// Builds the page from nodes. Nothing here parses markup, so names and values can only ever be text.

export type Child = Node | string | number | null | undefined | false | Child[];
type Attributes = Record<string, string | number | undefined | ((event: Event) => void)>;

/** A page draws into root, and stops all its work when signal aborts. */
export type Page = (root: HTMLElement, signal: AbortSignal, argument: string) => Promise<void>;

function nodes(child: Child): (Node | string)[] {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === null || child === undefined || child === false) return [];
  return [child instanceof Node ? child : String(child)];
}

export function fill<E extends Element>(element: E, ...children: Child[]): E {
  element.replaceChildren(...nodes(children));
  return element;
}

function build<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  return fill(element, children);
}

/** Makes an element. An attribute that is a function listens to the event of its name. */
export function h<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, attributes: Attributes = {}, ...children: Child[]) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

export const section = (title: string, ...children: Child[]) => h('section', {}, h('h2', {}, title), children);
export const note = (...children: Child[]) => h('p', { class: 'muted' }, children);
export const failure = (error: unknown) => h('p', { class: 'bad', role: 'alert' }, error instanceof Error ? error.message : String(error));

export function grid(header: Child[], rows: Child[][], whenEmpty = 'Nothing here.'): HTMLElement {
  if (rows.length === 0) return note(whenEmpty);
  const line = (tag: 'th' | 'td', cells: Child[]) => h('tr', {}, cells.map((cell) => h(tag, {}, cell)));
  return h('div', { class: 'scroll' }, h('table', {}, h('thead', {}, line('th', header)), h('tbody', {}, rows.map((row) => line('td', row)))));
}

export function form(submit: () => void, ...children: Child[]): HTMLFormElement {
  return h('form', { submit: (event) => { event.preventDefault(); submit(); } }, children);
}

/** Fills an element with what draw returns, or with its error. */
export async function show(element: HTMLElement, draw: () => Promise<Child>): Promise<void> {
  fill(element, await draw().catch(failure));
}

export async function showWhenReady(element: HTMLElement, draw: () => Promise<Child>): Promise<void> {
  await show(fill(element, note('Working…')), draw);
}

const refreshMillis = 2000;

export async function repeat(signal: AbortSignal, work: () => Promise<unknown>): Promise<void> {
  while (!signal.aborted) {
    await work();
    await new Promise((resolve) => setTimeout(resolve, refreshMillis));
  }
}

export const count = (n: number | string) => Math.round(Number(n)).toLocaleString('en');

export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

const palette = ['#4c8be0', '#e8963a', '#3fae7c', '#d2608f', '#8f76d8', '#3cb0bf', '#b9a138', '#d9654f'];
export const colour = (index: number) => palette[index % palette.length];
