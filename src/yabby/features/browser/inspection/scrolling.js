// A snapshot has all that is loaded, so this scrolls whatever can be scrolled until something new comes or the end does.
// It returns whether there is further to go.
async direction => {
  const scrolls = x => x.scrollHeight > x.clientHeight + 1 && /auto|scroll/.test(getComputedStyle(x).overflowY);
  const boxes = [document.scrollingElement, ...[...document.querySelectorAll("body, body *")].filter(scrolls)].filter(Boolean);
  const canGoOn = x => (direction < 0 ? x.scrollTop > 0 : x.scrollTop + x.clientHeight < x.scrollHeight - 1);
  let hasChanged = false;
  const watcher = new MutationObserver(() => (hasChanged = true));
  watcher.observe(document, { childList: true, subtree: true });
  for (let step = 0; step < 100 && !hasChanged && boxes.some(canGoOn); step++) {
    for (const box of boxes) box.scrollBy({ top: direction * 0.9 * box.clientHeight, behavior: "instant" });
    await new Promise(done => setTimeout(done, 40));
  }
  watcher.disconnect();
  return boxes.some(canGoOn);
}
