// Runs before any page is drawn. It keeps the proof of a new login, and takes the key out of the address bar, from where
// it could be copied or sent to another port. So a reload or a bookmark gets the login page, which puts the key back.
{
  const PROOF = "yabby-proof";
  const KEY_LENGTH = 32;
  const root = document.documentElement;
  const { key, needsLogin } = root.dataset;

  // Not by URLSearchParams, which would spoil a file's name that is not UTF-8.
  const fields = location.search.slice(1).split("&").filter((each) => each && !each.startsWith("key="));
  const address = (...more) => `${location.origin}${location.pathname}?${[...fields, ...more].join("&")}`.replace(/\?$/, "");
  const offered = location.hash.match(/^#proof=(.*)/)?.[1];
  const fragment = offered === undefined ? location.hash : "";

  // Any site can link here with a made-up proof, but none knows how the real one begins.
  if (key && offered?.startsWith(key)) localStorage.setItem(PROOF, offered);

  const kept = localStorage.getItem(PROOF)?.slice(0, KEY_LENGTH);
  const scrolled = `yabby-scroll ${address()}`;
  const isReturning = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  if (needsLogin !== undefined && kept && !location.search.includes(`key=${kept}`)) {
    root.hidden = true;
    if (isReturning) sessionStorage.setItem("yabby-returning", scrolled);
    location.replace(address(`key=${kept}`) + fragment);
  } else {
    history.replaceState(null, "", address() + fragment);
    // After that detour the browser does not restore the scroll position itself.
    const top = sessionStorage.getItem("yabby-returning") === scrolled && Number(sessionStorage.getItem(scrolled));
    root.toggleAttribute("data-returning", isReturning || sessionStorage.getItem("yabby-returning") === scrolled);
    sessionStorage.removeItem("yabby-returning");
    addEventListener("DOMContentLoaded", () => top && history.scrollRestoration === "auto" && scrollTo(0, top));
    addEventListener("pagehide", () => sessionStorage.setItem(scrolled, scrollY));
  }
}
