import { activityPage } from './activity';
import { failure, fill, h, note, type Page } from './dom';
import { pipelinesPage } from './pipelines';
import { queryPage } from './query';
import { ringPage } from './ring';
import { tablesPage } from './tables';

const pages: [string, Page][] = [
  ['Ring', ringPage], ['Query', queryPage], ['Tables', tablesPage], ['Pipelines', pipelinesPage], ['Activity', activityPage],
];

let visit = new AbortController();

/** Shows the page that the address names, as #page or #page/argument. */
function navigate(): void {
  visit.abort();
  visit = new AbortController();
  const [wanted, argument = ''] = location.hash.slice(1).split('/');
  const [title, page] = pages.find(([name]) => name.toLowerCase() === wanted) ?? pages[0];
  fill(document.querySelector('nav')!, pages.map(([name]) =>
    h('a', { href: `#${name.toLowerCase()}`, 'aria-current': name === title ? 'page' : undefined }, name)));
  const root = h('div', {}, note('Loading…'));
  fill(document.querySelector('main')!, root);
  page(root, visit.signal, argument).catch((error) => fill(root, failure(error)));
}

addEventListener('hashchange', navigate);
navigate();
