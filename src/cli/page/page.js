// The HTML report. write/html.c describes the data. Names only ever become text nodes.
// Whatever the report's size, the page holds a bounded number of elements: rows come in pages, and the flame graph is
// rebuilt at each zoom without the frames that would be too narrow to see.
'use strict';

const ROWS_A_PAGE = 100;
const PHASES_SHOWN = 12;
const CALLERS_SHOWN = 2;
const NARROWEST_FRAME_PIXELS = 3;
const LISTS = {
  leaks: {title: 'Leaks', order: 'bytes'},
  survivors: {title: 'Survivors', extra: 'Growth', order: 'extra', grows: true},
  stack_usage: {title: 'Usage by stack', extra: 'Peak', order: 'bytes'},
  phase_usage: {title: 'Usage by phase', extra: 'Peak', order: 'bytes'},
};
const UNITS = {bytes: 'bytes', blocks: 'blocks', growth: 'bytes grown'};

const byId = id => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);
const frames = data.frames.map(([name, place, own]) => ({name, place, own, text: `${name} ${place}`.toLowerCase()}));
const NO_STACK = frames.push({name: '[no stack]', place: '', own: 0, text: ''}) - 1;
const CUT_SHORT = frames.push({name: '[cut short]', place: '', own: 0, text: ''}) - 1;
const number = value => value.toLocaleString('en-US');

// `path` is the flame graph's zoom: function names from the outermost in. `phase` is null for all.
const view = {records: [], shown: [], path: [], phase: null, order: 'bytes', descending: true};

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function toRecord([bytes, blocks, extra, phase, ownPosition, isCut, numbers]) {
  const stack = isCut ? [...numbers, CUT_SHORT] : numbers.length ? numbers : [NO_STACK];
  const own = frames[stack[ownPosition]];
  const growth = Math.max(extra, 0);
  return {bytes, blocks, extra, growth, phase, stack, ownPosition, name: own.name, place: own.place};
}

const frameFromRoot = (record, depth) => frames[record.stack[record.stack.length - 1 - depth]];
const total = (records, key) => records.reduce((sum, record) => sum + record[key], 0);

// Records for which `keyOf` is undefined are left out.
function groupBy(records, keyOf) {
  const groups = new Map();
  for (const record of records) {
    const key = keyOf(record);
    if (groups.has(key)) groups.get(key).push(record);
    else if (key !== undefined) groups.set(key, [record]);
  }
  return groups;
}

function flameNode(name, own, records, depth, smallest) {
  const measure = byId('measure').value;
  const children = [];
  for (const [callee, group] of groupBy(records, record => frameFromRoot(record, depth)?.name)) {
    if (total(group, measure) >= smallest)
      children.push(flameNode(callee, frameFromRoot(group[0], depth).own, group, depth + 1, smallest));
  }
  children.sort((a, b) => b.value - a.value);
  return {name, own, value: total(records, measure), children};
}

function zoomTo(node) {
  view.path = node.ancestors().reverse().slice(1).map(ancestor => ancestor.data.name);
  refresh();
}

function drawFlameGraph() {
  const holder = byId('flame');
  if (!window.flamegraph) {
    holder.textContent = 'This phase was built without its flame graph library; scripts/install in its source tree adds it.';
    return;
  }
  holder.replaceChildren();
  const measure = byId('measure').value;
  const sum = total(view.shown, measure);
  if (sum === 0) return;
  const root = flameNode('all', 0, view.shown, 0, sum * NARROWEST_FRAME_PIXELS / holder.clientWidth);
  const share = node => (100 * node.data.value / sum).toFixed(1);
  const chart = flamegraph.default()
    .width(holder.clientWidth)
    .inverted(true)
    .transitionDuration(0)
    .setColorMapper(node => (node.data.own ? `hsl(${18 + node.data.name.length * 7 % 28} 90% 66%)` : '#b9c3cf'))
    .setLabelHandler(node => `${node.data.name}: ${number(node.data.value)} ${UNITS[measure]}, ${share(node)}%`)
    .setDetailsElement(byId('hover'))
    .onClick(zoomTo);
  d3.select(holder).datum(root).call(chart);
  // The library grows each box from nothing, whatever the duration. Its label has the final width already.
  for (const frame of holder.querySelectorAll('g'))
    frame.querySelector('rect').style.width = `${frame.querySelector('foreignObject').getAttribute('width')}px`;
}

function phaseRow(phase, largest) {
  const choose = element('button', phase.name ? '' : 'faint', phase.name || 'outside every phase');
  choose.onclick = () => {
    view.phase = view.phase === null ? phase.name : null;
    refresh();
  };
  const bar = element('div', 'bar');
  bar.style.width = `${100 * phase[byId('measure').value] / (largest || 1)}%`;
  return element('tr', '', element('td', '', choose), element('td', 'number', number(phase.bytes)),
    element('td', 'number', number(phase.blocks)), element('td', '', bar));
}

function drawPhases() {
  const measure = byId('measure').value;
  const phases = [...groupBy(view.shown, record => record.phase)]
    .map(([name, records]) => ({name, ...Object.fromEntries(Object.keys(UNITS).map(key => [key, total(records, key)]))}))
    .sort((a, b) => b[measure] - a[measure]);
  byId('phases').replaceChildren(...phases.slice(0, PHASES_SHOWN).map(phase => phaseRow(phase, phases[0][measure])));
  byId('phases-note').textContent = phases.length > PHASES_SHOWN
    ? `the largest ${PHASES_SHOWN} of ${number(phases.length)}; search for the others` : 'click one to filter';
}

function stackOf(record) {
  return element('div', 'code', ...record.stack.map((index, position) => {
    const {name, place, own} = frames[index];
    return element('div', own ? '' : 'faint', element(position === record.ownPosition ? 'b' : 'span', '', name), '  ', place);
  }));
}

function recordRow(record) {
  // The callers tell apart the rows of a wrapper such as xmalloc.
  const callers = record.stack.slice(record.ownPosition + 1).slice(0, CALLERS_SHOWN).map(index => frames[index].name);
  const context = element('span', 'faint', [record.place, ...callers].join(' \u2190 '));
  const details = element('details', '', element('summary', '', record.name, ' ', context));
  details.addEventListener('toggle', () => details.append(stackOf(record)), {once: true});
  return element('tr', '', element('td', 'number', number(record.bytes)), element('td', 'number', number(record.blocks)),
    element('td', 'number extra', number(record.extra)), element('td', 'phase', record.phase), element('td', '', details));
}

function addRows() {
  const body = byId('records');
  body.append(...view.shown.slice(body.rows.length, body.rows.length + ROWS_A_PAGE).map(recordRow));
  byId('more').hidden = body.rows.length === view.shown.length;
}

function drawRecords() {
  const {order, descending} = view;
  view.shown.sort((a, b) => ((a[order] > b[order]) - (a[order] < b[order])) * (descending ? -1 : 1));
  for (const column of byId('columns').cells)
    column.ariaSort = column.dataset.key !== order ? 'none' : descending ? 'descending' : 'ascending';
  byId('records').replaceChildren();
  addRows();
}

function refresh() {
  const wanted = byId('search').value.trim().toLowerCase();
  const frameMatches = frames.map(frame => frame.text.includes(wanted));
  view.shown = view.records.filter(record =>
    (view.phase === null || record.phase === view.phase) &&
    view.path.every((name, depth) => frameFromRoot(record, depth)?.name === name) &&
    (record.stack.some(index => frameMatches[index]) || record.phase.toLowerCase().includes(wanted)));
  byId('shown').textContent = `${number(view.shown.length)} of ${number(view.records.length)} records, ` +
    `${number(total(view.shown, 'bytes'))} bytes in ${number(total(view.shown, 'blocks'))} blocks`;
  byId('reset').disabled = !wanted && !view.path.length && view.phase === null;
  drawFlameGraph();
  drawPhases();
  drawRecords();
}

function showAll() {
  Object.assign(view, {path: [], phase: null});
  byId('search').value = '';
  refresh();
}

function chooseList() {
  const list = LISTS[byId('list').value];
  Object.assign(view, {records: data[byId('list').value].map(toRecord), order: list.order, descending: true});
  byId('extra').textContent = list.extra ?? '';
  byId('main').classList.toggle('no-extra', !list.extra);
  byId('main').classList.toggle('no-phases', !view.records.some(record => record.phase));
  byId('measure').querySelector('[value=growth]').hidden = !list.grows;
  byId('measure').value = list.grows && total(view.records, 'growth') ? 'growth' : 'bytes';
  showAll();
}

function sortBy(key) {
  view.descending = view.order === key ? !view.descending : key !== 'name' && key !== 'phase';
  view.order = key;
  drawRecords();
}

function afterPause(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 150);
  };
}

function start() {
  const [summary, ...about] = data.summary.trim().split('\n');
  document.title = byId('summary').textContent = summary;
  byId('about').textContent = about.map(line => line.trim()).join('\n');
  byId('events').textContent = data.events.trim();
  byId('events').hidden = !data.events;
  for (const [key, list] of Object.entries(LISTS))
    if (data[key].length) byId('list').add(new Option(`${list.title} (${number(data[key].length)})`, key));
  if (!byId('list').length) return;
  byId('main').hidden = false;
  byId('list').onchange = chooseList;
  byId('measure').onchange = refresh;
  byId('search').oninput = afterPause(refresh);
  byId('reset').onclick = showAll;
  byId('more').onclick = addRows;
  for (const column of byId('columns').cells) column.onclick = () => sortBy(column.dataset.key);
  new ResizeObserver(afterPause(() => {
    if (byId('flame').firstElementChild?.getAttribute('width') !== `${byId('flame').clientWidth}`) drawFlameGraph();
  })).observe(byId('flame'));
  chooseList();
}

start();
