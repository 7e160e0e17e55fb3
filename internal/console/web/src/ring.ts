import { get, nameOf, tables, type Table } from './api';
import { type Child, colour, fill, form, grid, h, note, type Page, repeat, section, show, size, svg } from './dom';

interface Member {
  address: string; datacenter: string; rack: string; up: boolean; state: string;
  load_bytes: number; ownership: number; replicas: number; leaders: number;
}
interface Status { name: string; nodes: Member[]; tablets: number; moving: number; unavailable: number }
interface VNode { token: string; address: string }
interface Tablet { id: number; start: string; end: string; bytes: number; replicas: string[]; leader?: string; moving_to?: string[] }
interface Endpoints { token: string; tablet: number; replicas: string[] }

const turn = 2 * Math.PI;
const angleOf = (token: string) => (Number(token) / 2 ** 64 + 0.5) * turn;
const point = (radius: number, angle: number) => `${radius * Math.sin(angle)} ${-radius * Math.cos(angle)}`;

/** Draws the tokens after start, up to end, leaving a gap to the neighbours. */
function band(inner: number, outer: number, start: string, end: string, paint: string, title: string, moving = false): SVGElement {
  const from = angleOf(start) + 0.008;
  const to = Math.max(from, angleOf(end) + (Number(end) <= Number(start) ? turn : 0) - 0.008);
  const long = Number(to - from > Math.PI);
  const d = `M ${point(outer, from)} A ${outer} ${outer} 0 ${long} 1 ${point(outer, to)}
    L ${point(inner, to)} A ${inner} ${inner} 0 ${long} 0 ${point(inner, from)} Z`;
  return svg('path', { d, fill: paint, class: moving ? 'moving' : undefined }, svg('title', {}, title));
}

function drawRing(status: Status, vnodes: VNode[], tablets: Tablet[], marked?: Endpoints): Child {
  const paint = (address?: string) => {
    const index = status.nodes.findIndex((node) => node.address === address && node.up);
    return index < 0 ? '#8888' : colour(index);
  };
  const ring = svg('svg', { class: 'ring', viewBox: '-220 -220 440 440', role: 'img', 'aria-label': 'The token ring' },
    vnodes.map((v, i) => band(180, 205, vnodes.at(i - 1)!.token, v.token, paint(v.address), `${v.address} owns up to token ${v.token}`)),
    tablets.map((t) => band(140, 168, t.start, t.end, paint(t.leader),
      `Tablet ${t.id}: ${size(t.bytes)} on ${t.replicas.join(', ')}${t.moving_to ? `, moving to ${t.moving_to.join(', ')}` : ''}`, !!t.moving_to)),
    marked && svg('path', { class: 'marker', d: `M ${point(125, angleOf(marked.token))} L ${point(218, angleOf(marked.token))}` }),
    svg('text', { 'text-anchor': 'middle', y: -6 }, status.name),
    svg('text', { 'text-anchor': 'middle', y: 14, class: 'muted' },
      `${status.tablets} tablets, ${status.moving} moving${status.unavailable ? `, ${status.unavailable} unavailable` : ''}`));
  return [ring, note('Outer ring: which node owns each token. Inner ring: the keyspace’s tablets, in the colour of their leader; dashed while they move.')];
}

function memberRow(node: Member, index: number): Child[] {
  return [
    [h('span', { class: 'swatch', style: `background: ${colour(index)}` }), node.address],
    h('span', { class: node.up ? 'good' : 'bad' }, node.up ? node.state : 'down'),
    `${node.datacenter} / ${node.rack}`, size(node.load_bytes), `${Math.round(100 * node.ownership)}%`, `${node.replicas} (${node.leaders})`,
  ];
}

export const ringPage: Page = async (root, signal) => {
  const keyed = (await tables()).filter((table) => table.columns[0].kind === 'partition_key');
  const [picture, members, fields, answer] = [h('div'), h('div'), h('div', { class: 'controls' }), h('div')];
  const choice = h('select', { 'aria-label': 'Table', change: () => choose() }, keyed.map((table) => h('option', {}, nameOf(table))));
  const chosen = (): Table | undefined => keyed[choice.selectedIndex];
  let marked: Endpoints | undefined;

  const refresh = () => show(picture, async () => {
    const keyspace = chosen()?.keyspace;
    const [status, vnodes, tablets] = await Promise.all([
      get<Status>('/api/cluster/status'), get<VNode[]>('/api/cluster/ring'), keyspace ? get<Tablet[]>('/api/cluster/tablets', { keyspace }) : [],
    ]);
    fill(members, grid(['Node', 'State', 'Datacenter / rack', 'Load', 'Owns', 'Tablets (led)'], status.nodes.map(memberRow)));
    return drawRing(status, vnodes, tablets, marked);
  });
  const choose = () => {
    marked = undefined;
    const key = chosen()?.columns.filter((column) => column.kind === 'partition_key') ?? [];
    fill(fields, key.map(({ name, type }) => h('input', { placeholder: `${name} (${type})`, 'aria-label': name, required: '' })));
    fill(answer);
  };
  const locate = () => show(answer, async () => {
    const key = [...fields.querySelectorAll('input')].map((input) => input.value);
    marked = await get<Endpoints>('/api/cluster/endpoints', { keyspace: chosen()!.keyspace, table: chosen()!.name, key });
    await refresh();
    return grid(['Token', 'Tablet', 'Replicas'], [[marked.token, marked.tablet, marked.replicas.join(', ')]]);
  });

  choose();
  const finder = keyed.length ? [form(locate, choice, fields, h('button', { class: 'primary' }, 'Locate')), answer] : note('There is no table yet.');
  fill(root, h('div', { class: 'columns' }, section('Ring', picture), section('Where is a key?', finder)), section('Nodes', members));
  await repeat(signal, refresh);
};
