import {
  BarController, BarElement, CategoryScale, Chart, Legend, LinearScale, LineController, LineElement, PointElement, Tooltip,
} from 'chart.js';
import { colour, h } from './dom';

Chart.register(BarController, BarElement, LineController, LineElement, PointElement, CategoryScale, LinearScale, Legend, Tooltip);
Chart.defaults.color = '#7d8798';
Chart.defaults.borderColor = '#7d879833';

export type Series = Record<string, (number | null)[]>;

/** A chart lives until signal aborts. */
export function chart(type: 'bar' | 'line', signal: AbortSignal) {
  const canvas = h('canvas');
  const element = h('div', { class: 'chart' }, canvas);
  const drawn = new Chart<'bar' | 'line', (number | null)[], string>(canvas, {
    type, data: { datasets: [] },
    options: { animation: false, maintainAspectRatio: false, scales: { y: { beginAtZero: true }, x: { ticks: { maxTicksLimit: 16 } } } },
  });
  signal.addEventListener('abort', () => drawn.destroy());
  return {
    /** Replaces the data, and returns the chart's element. */
    draw(labels: string[], series: Series): HTMLElement {
      const datasets = Object.entries(series).map(([label, data], i) => ({
        label, data, backgroundColor: colour(i), borderColor: colour(i), pointRadius: 1, maxBarThickness: 60,
      }));
      drawn.data = { labels, datasets };
      drawn.update();
      return element;
    },
  };
}
