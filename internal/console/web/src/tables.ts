import { get, nameOf, type Table, tables } from './api';
import { chart } from './chart';
import { type Child, count, fill, form, grid, h, note, type Page, section, showWhenReady, size, svg } from './dom';

interface Spread { p50: number; p90: number; p99: number; max: number }
interface Advice {
  key: string; total_rows: number; partitions: number; rows: Spread; bytes: Spread; node_skew: number;
  histogram: { bytes: number; partitions: number }[] | null;
  largest: { key: string; bytes: number }[] | null;
  faults: { text: string }[];
  recommendation?: { key: string; text: string; statements: string[] };
}
interface ColumnProfile {
  name: string; nulls: number; distinct: number; min: string | null; max: string | null; mean?: number;
  histogram?: number[]; frequent: { value: string; count: number }[] | null;
}
interface Profile { rows: number; sampled_rows: number; columns: ColumnProfile[] }

function drawAdvice(advice: Advice, signal: AbortSignal): Child {
  const spread = (label: string, s: Spread, show: (n: number) => string) => [label, ...[s.p50, s.p90, s.p99, s.max].map(show)];
  const bars = advice.histogram ?? [];
  const cure = advice.recommendation;
  if (advice.total_rows === 0) return note('There are no rows to judge the key by.');
  return [
    h('h3', {}, `Key ${advice.key}: ${count(advice.total_rows)} rows in ${count(advice.partitions)} partitions`),
    advice.faults.length ? advice.faults.map((fault) => h('p', { class: 'bad' }, fault.text)) : h('p', { class: 'good' }, 'This key is sound.'),
    cure && [h('p', {}, `Use the key ${cure.key}. ${cure.text}`), h('pre', {}, cure.statements.join('\n'))],
    h('div', { class: 'columns' },
      chart('bar', signal).draw(bars.map((bar) => `${size(bar.bytes)} to ${size(2 * bar.bytes)}`), { 'Partitions by size': bars.map((bar) => bar.partitions) }),
      h('div', {},
        grid(['Per partition', 'Median', 'p90', 'p99', 'Most'], [spread('Rows', advice.rows, count), spread('Size', advice.bytes, size)]),
        grid(['Largest', 'Size'], (advice.largest ?? []).slice(0, 3).map((partition) => [partition.key, size(partition.bytes)]), ''))),
  ];
}

function sparkline(counts: number[] = []): Child {
  const height = (n: number) => (20 * n) / Math.max(...counts);
  return svg('svg', { width: 80, height: 20 }, counts.map((n, i) =>
    svg('rect', { x: 8 * i, width: 7, y: 20 - height(n), height: height(n), fill: 'var(--accent)' }, svg('title', {}, count(n)))));
}

const cut = (value: string | null) => h('span', { class: 'cut', title: value ?? '' }, value);

function drawProfile(profile: Profile): Child {
  return [
    profile.sampled_rows < profile.rows && note(`From a sample of ${count(profile.sampled_rows)} of the ${count(profile.rows)} rows.`),
    grid(['Column', 'Nulls', 'Distinct', 'Least', 'Greatest', 'Mean', 'Spread', 'Most frequent'], profile.columns.map((c) => [
      c.name, count(c.nulls), count(c.distinct), cut(c.min), cut(c.max), c.mean?.toLocaleString('en'), sparkline(c.histogram),
      c.frequent && cut(`${c.frequent[0].value} (${count(c.frequent[0].count)})`),
    ])),
  ];
}

/** Reading a whole table is left for the user to ask for. */
function drawTable(table: Table, signal: AbortSignal): Child {
  const [advice, profile] = [h('div'), h('div')];
  const other = h('input', { placeholder: 'Another key to compare, such as (a, b), c (optional)', 'aria-label': 'Another key' });
  const advise = () => showWhenReady(advice, async () => {
    const answer = await get<{ keys: Advice[] }>('/api/advice', { table: nameOf(table), key: other.value.trim() || [] }, signal);
    return answer.keys.map((key) => drawAdvice(key, signal));
  });
  const measure = () => showWhenReady(profile, async () => drawProfile((await get<Profile[]>('/api/profile', { table: nameOf(table) }, signal))[0]));
  const roles = table.columns.map((c) => [c.name, c.type, c.kind === 'regular' ? '' : c.kind.replace('_', ' ')]);
  return [
    section(nameOf(table), grid(['Column', 'Type', 'Part of the key'], roles)),
    section('Partitions', form(advise, other, h('button', { class: 'primary' }, 'Check the key')), advice),
    section('Values', form(measure, h('button', { class: 'primary' }, 'Profile the columns')), profile),
  ];
}

export const tablesPage: Page = async (root, signal, wanted) => {
  const known = await tables();
  const shown = known.find((table) => nameOf(table) === wanted) ?? known[0];
  if (!shown) {
    fill(root, section('Tables', note('There is none yet. Create one on the Query page, or with manto import --create.')));
    return;
  }
  const links = known.map((table) => h('a', { href: `#tables/${nameOf(table)}`, 'aria-current': table === shown ? 'page' : undefined }, nameOf(table)));
  fill(root, h('div', { class: 'with-list' }, section('Tables', links), h('div', {}, drawTable(shown, signal))));
};
