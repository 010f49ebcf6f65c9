// Appended to an HTML report by html.bats. It works the page as a person would, and leaves what it saw in #seen.
(async () => {
  const find = selector => document.querySelector(selector);
  const all = selector => [...document.querySelectorAll(selector)];
  const settle = () => new Promise(resolve => setTimeout(resolve, 400));
  const click = target => (target.dispatchEvent(new MouseEvent('click', {bubbles: true})), settle());
  const look = () => ({
    status: find('#shown').textContent,
    rows: all('#records tr').length,
    first: find('#records tr')?.textContent,
    phases: all('#phases button').filter(button => button.offsetParent).map(button => button.textContent),
    frames: all('#flame g').filter(frame => frame.querySelector('rect').getBBox().width).map(frame => frame.getAttribute('name')),
    elements: all('*').length,
  });
  const seen = {};
  await settle();
  seen.opened = look();
  await click(find('#records summary'));
  seen.stack = find('#records .code').textContent;
  await click(find('#more'));
  seen.more = look();
  await click(find('[data-key=bytes] button'));
  seen.sorted = look();
  await click(find('#phases button'));
  seen.phase = look();
  await click(find('#reset'));
  await click(find('#flame g[name=step_9]') ?? find('#flame g'));
  seen.zoomed = look();
  await click(find('#reset'));
  find('#search').value = 'STEP_15984 ';
  find('#search').dispatchEvent(new Event('input'));
  await settle();
  seen.searched = look();
  seen.events = find('#events').textContent;
  seen.injected = all('img, iframe').length + (window.injected ?? 0);
  seen.requests = performance.getEntriesByType('resource').length;
  const result = document.body.appendChild(document.createElement('pre'));
  result.id = 'seen';
  result.textContent = btoa(unescape(encodeURIComponent(JSON.stringify(seen))));
})();
