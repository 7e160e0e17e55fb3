import { get, rows } from './api';
import { type Child, count, fill, grid, h, note, type Page, repeat, section, show, svg } from './dom';

interface Edge { source: string; source_kind: string; target: string; target_kind: string; columns: string[] }
interface Box { name: string; kind: string; depth: number; place: number }

const [boxWidth, boxHeight, columnStep, rowStep] = [185, 44, 225, 60];
const kinds: Record<string, string> = { topic: 'Kafka topic', kafka: 'Kafka table', view: 'view', table: 'table' };

/** Puts each box one column to the right of all that feed it. A topic that is both read and written makes a cycle, which is cut. */
function layOut(edges: Edge[]): (name: string, kind: string) => Box {
  const boxes = new Map<string, Box>();
  const begun = new Set<string>();
  const isOpen = (id: string) => begun.has(id) && !boxes.has(id);
  return function boxOf(name, kind) {
    if (!boxes.has(kind + name)) {
      begun.add(kind + name);
      const feeders = edges.filter((edge) => edge.target === name && edge.target_kind === kind && !isOpen(edge.source_kind + edge.source));
      const depth = Math.max(0, ...feeders.map((edge) => boxOf(edge.source, edge.source_kind).depth + 1));
      boxes.set(kind + name, { name, kind, depth, place: [...boxes.values()].filter((box) => box.depth === depth).length });
    }
    return boxes.get(kind + name)!;
  };
}

function drawGraph(edges: Edge[], captions: Map<string, string>): Child {
  if (edges.length === 0) return note('There is no view or Kafka table yet.');
  const boxOf = layOut(edges);
  const flows = edges.map((edge) => ({ edge, from: boxOf(edge.source, edge.source_kind), to: boxOf(edge.target, edge.target_kind) }));
  const boxes = [...new Set(flows.flatMap(({ from, to }) => [from, to]))];
  const [x, y] = [(box: Box) => 1 + box.depth * columnStep, (box: Box) => 1 + box.place * rowStep];
  const [width, height] = [Math.max(...boxes.map(x)) + boxWidth + 1, Math.max(...boxes.map(y)) + boxHeight + 1];
  return h('div', { class: 'scroll' }, svg('svg', { viewBox: `0 0 ${width} ${height}`, style: `width: clamp(${0.7 * width}px, 100%, ${width}px)` },
    flows.map(({ edge, from, to }) => {
      const [x1, y1, x2, y2] = [x(from) + boxWidth, y(from) + boxHeight / 2, x(to), y(to) + boxHeight / 2];
      return svg('path', { class: 'flow', d: `M ${x1} ${y1} C ${x1 + 20} ${y1} ${x2 - 20} ${y2} ${x2} ${y2} m -6 -4 l 6 4 l -6 4` },
        svg('title', {}, edge.columns.join(', ')));
    }),
    boxes.map((box) => svg('svg', { x: x(box), y: y(box), width: boxWidth, height: boxHeight }, svg('title', {}, box.name),
      svg('rect', { class: `box ${box.kind}`, x: 0.5, y: 0.5, width: boxWidth - 1, height: boxHeight - 1, rx: 6 }),
      svg('text', { x: 10, y: 18 }, box.name),
      svg('text', { x: 10, y: 35, class: 'muted' }, kinds[box.kind], captions.get(box.name))))));
}

export const pipelinesPage: Page = async (root, signal) => {
  const [graph, consumers, letters] = [h('div'), h('div'), h('div')];
  const captions = new Map<string, string>();
  fill(root, section('Lineage', graph), section('Views that read Kafka', consumers), section('Latest dead letters', letters));
  await repeat(signal, async () => {
    await show(consumers, async () => {
      const views = await rows(`SELECT keyspace_name || '.' || view_name, string_agg(DISTINCT state, ', '), sum(lag), sum(messages_per_second),
        max(last_error) FROM system.kafka_consumers GROUP BY 1 ORDER BY 1`);
      for (const [view, state, lag, rate] of views) captions.set(view, state === 'running' ? `, lag ${count(lag)}, ${count(rate)}/s` : `, ${state}`);
      return grid(['View', 'State', 'Lag', 'Messages a second', 'Last error'], views.map(([view, state, lag, rate, error]) =>
        [view, h('span', { class: state === 'running' ? 'good' : 'bad' }, state), count(lag), count(rate), error]), 'None.');
    });
    await show(graph, async () => drawGraph(await get<Edge[]>('/api/lineage'), captions));
    await show(letters, async () => grid(['When', 'Topic', 'Partition', 'Offset', 'Cause', 'Message'], await rows(
      `SELECT event_time, kafka_topic_name, kafka_partition, kafka_offset, error, left(coalesce(try(decode(raw_message)), hex(raw_message)), 200)
        FROM system.dead_letter_queue ORDER BY event_time DESC LIMIT 20`), 'None.'));
  });
};
