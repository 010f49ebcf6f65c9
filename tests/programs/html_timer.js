// Appended to an HTML report by scripts/time-command. Each time includes the layout that follows.
{
  const times = [];
  const timed = (name, action, start = performance.now()) => {
    action();
    document.body.getBoundingClientRect();
    times.push(`${name} ${((performance.now() - start) / 1000).toFixed(3)} s`);
  };
  const click = target => target.dispatchEvent(new MouseEvent('click', {bubbles: true}));
  timed('open', () => {}, 0);
  timed('sort', () => click(document.querySelector('[data-key=name]')));
  timed('zoom', () => click(document.querySelector('#flame g[name=way_1]')));
  timed('show all', showAll);
  byId('search').value = 'way_3';
  timed('search', refresh);
  document.title = `times: ${times.join(', ')}`;
}
