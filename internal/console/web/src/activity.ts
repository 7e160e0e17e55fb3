import { get, request } from './api';
import { chart } from './chart';
import { count, fill, grid, h, type Page, repeat, section, show } from './dom';

interface Running { id: number; role: string; statement: string; started: string }
interface Slow { role: string; statement: string; ended: string; elapsed_nanos: number }

const keptSamples = 60;

/** How many statements have taken at most each number of seconds, since the node started. */
async function latencyBuckets(): Promise<Map<number, number>> {
  const buckets = new Map<number, number>();
  for (const [, bound, total] of (await (await request('/metrics')).text()).matchAll(/^manto_statement_seconds_bucket\{.*le="(.+)"\} (.+)$/gm)) {
    const seconds = bound === '+Inf' ? Infinity : Number(bound);
    buckets.set(seconds, (buckets.get(seconds) ?? 0) + Number(total));
  }
  return buckets;
}

function sampleOf(before: Map<number, number>, after: Map<number, number>, seconds: number) {
  const grown = [...after].map(([bound, total]) => [bound, total - (before.get(bound) ?? 0)]);
  const all = grown.at(-1)?.[1] ?? 0;
  const millis = (share: number) => (all > 0 ? 1000 * grown.find(([, n]) => n >= share * all)![0] : null);
  return { time: new Date().toLocaleTimeString(), rate: Math.max(0, all) / seconds, median: millis(0.5), p99: millis(0.99) };
}

export const activityPage: Page = async (root, signal) => {
  const [throughput, latency] = [chart('line', signal), chart('line', signal)];
  const [running, slow] = [h('div'), h('div')];
  fill(root, h('div', { class: 'columns' }, section('Throughput of this node', throughput.draw([], {})), section('Latency, rounded up', latency.draw([], {}))),
    section('Running', running), section('Slow', slow));

  let samples: ReturnType<typeof sampleOf>[] = [];
  let [buckets, sampledAt] = [await latencyBuckets(), performance.now()];
  const cancel = (id: number) => () => show(running, () => request(`/api/queries/running/${id}`, {}, { method: 'DELETE' }).then(() => 'Cancelled.'));
  await repeat(signal, async () => {
    await show(running, async () => {
      const [latest, now] = [await latencyBuckets(), performance.now()];
      samples = [...samples.slice(1 - keptSamples), sampleOf(buckets, latest, (now - sampledAt) / 1000)];
      [buckets, sampledAt] = [latest, now];
      if (signal.aborted) return null;
      const times = samples.map((sample) => sample.time);
      throughput.draw(times, { 'Statements a second': samples.map((sample) => sample.rate) });
      latency.draw(times, { 'Median, ms': samples.map((sample) => sample.median), 'p99, ms': samples.map((sample) => sample.p99) });
      return grid(['Since', 'Role', 'Statement', ''], (await get<Running[]>('/api/queries/running')).map((run) =>
        [new Date(run.started).toLocaleTimeString(), run.role, run.statement, h('button', { click: cancel(run.id) }, 'Cancel')]), 'Nothing is running.');
    });
    await show(slow, async () => grid(['Ended', 'Took', 'Role', 'Statement'], (await get<Slow[]>('/api/queries/slow')).reverse().map((run) =>
      [new Date(run.ended).toLocaleTimeString(), `${count(run.elapsed_nanos / 1e6)} ms`, run.role, run.statement]), 'No statement has been slow.'));
  });
};
