// Describes what lies around controls: their form, their dialog and the nearest words. Given an element, it describes
// only the control that a click or a key there would reach. Otherwise it describes all, each under its box.
(target, isForAKey) => {
  const LONGEST = 500, MOST_CONTROLS = 3000, MOST_FIELDS = 3000;
  const CONTROL = "button, input, select, textarea, a, summary, [onclick], [role=button], [role=menuitem], [role=link]";
  const DIALOG = "dialog, [role=dialog], [role=alertdialog], [aria-modal=true], .modal";
  const OPENER = "[aria-haspopup]:not([aria-haspopup=false]), [popovertarget], [commandfor], [data-confirm], " +
    "[data-turbo-confirm], [hx-confirm], [data-toggle=modal], [data-bs-toggle=modal]";

  const roots = [document];
  for (const root of roots) for (const each of root.querySelectorAll("*")) if (each.shadowRoot) roots.push(each.shadowRoot);
  const all = selector => roots.flatMap(root => [...root.querySelectorAll(selector)]);
  const parentOf = x => x.assignedSlot ?? x.parentElement ?? x.getRootNode().host;
  const closest = (x, selector) => { while (x && !Element.prototype.matches.call(x, selector)) x = parentOf(x); return x; };
  const short = (text, length = 100) => (text ?? "").replace(/\s+/g, " ").trim().slice(0, length).toWellFormed();
  const once = work => { const known = new Map(); return x => (known.has(x) || known.set(x, work(x)), known.get(x)); };
  const isSubmit = x => x.matches("button, input") && ["submit", "image"].includes(x.type);
  const isBox = x => x.matches("input[type=checkbox], input[type=radio]");
  const nameOf = x => short(x.getAttribute("aria-label") || x.labels?.[0]?.textContent ||
    (x.localName === "input" ? !isBox(x) && (x.alt || x.value) : x.textContent.trim()) || x.title || "");

  // A label such as "Delete?" is no question to the reader, and a link beside a button is not what it acts on.
  const wordsIn = once(scope => {
    let text = "", isOwn = false, room = 2000;
    const walk = (node, isInALink) => {
      for (const each of node.assignedNodes?.() ?? (node.shadowRoot ?? node).childNodes) {
        if (text.length > LONGEST || room-- < 0) return;
        if (each.nodeType === Node.TEXT_NODE) {
          text += each.data.replace(/\s+/g, " ").replace(/^ $/, /\s$/.test(text) ? "" : " ");
          isOwn ||= !isInALink && /\p{L}/u.test(each.data);
        } else if (each.matches?.(":not(button, [role=button], select, textarea, label, th, script, style, nav)")) {
          const { display } = getComputedStyle(each);
          if (display === "none") continue;
          walk(each, isInALink || each.localName === "a");
          if (!display.startsWith("inline")) text = `${text.trimEnd()}\n`;
        }
      }
    };
    walk(scope, false);
    return isOwn ? text.trim().slice(0, LONGEST).toWellFormed() : "";
  });
  const wordsNear = x => { for (x = parentOf(x); x; x = parentOf(x)) if (wordsIn(x)) return wordsIn(x); return ""; };
  const titleOf = once(dialog => short(dialog.getAttribute("aria-label") ||
    document.getElementById(dialog.getAttribute("aria-labelledby"))?.textContent ||
    dialog.querySelector("h1, h2, h3, h4, h5, [class*=title i], [class*=header i]")?.textContent));
  const chosenAmong = fields => fields.flatMap(x => x.localName === "select"
    ? [...x.selectedOptions].map(option => short(option.label))
    : x.checked || x.ariaChecked === "true" ? [nameOf(x)] : []);

  const valuesOf = (x, isTyped) => isTyped ? [x.value && "typed"]
    : x.selectedOptions ? [...x.selectedOptions].map(option => short(option.value)) : [short(x.value)];

  // A field hides the form's property of the same name, and "action" is a common one.
  const forms = [];
  const fieldsOf = once(form => [...Reflect.get(HTMLFormElement.prototype, "elements", form)]);
  const formIndex = once(form => {
    const fields = fieldsOf(form).filter(x => !x.disabled), typed = fields.filter(x => x.matches("textarea, input:read-write"));
    const sent = fields.filter(x => x.name && x.matches("input, select, textarea") && !isSubmit(x) && (!isBox(x) || x.checked));
    const passwords = typed.filter(x => x.type === "password").length;
    return forms.push({
      fields: sent.slice(-MOST_FIELDS).flatMap(x => valuesOf(x, typed.includes(x)).map(value => [x.name, value])).slice(-MOST_FIELDS),
      chosen: chosenAmong(fields).slice(-MOST_FIELDS),
      ticked: fields.filter(x => x.type === "checkbox" && x.checked && x.name).length,
      has_card: typed.some(x => x.value && /cc-(?:number|csc)/.test(x.autocomplete)),
      is_login: passwords === 1 && typed.length === 2,
      has_only_credentials: passwords === 1 && typed.length <= 2 && typed.every(x => x.localName === "input"),
      is_marked_as_sign_in: ["username", "current-password"].every(name => typed.some(x => x.autocomplete.includes(name))),
      is_search: !!closest(form, "search, [role=search]") ||
        typed.some(x => x.type === "search" || /^(?:q|s|wd|query|search|keywords?)$/.test(x.name)),
    }) - 1;
  });

  const describe = x => {
    const isChoice = isBox(x) || x.matches("select, option, [role=checkbox], [role=radio], [role=switch], [role=option], [role=tab]");
    const isField = !isChoice && (x.isContentEditable || x.matches("textarea, input:not([type=submit], [type=image], [type=button], [type=reset])"));
    const form = x.matches("input, select") && x.type !== "button" || isSubmit(x) ? x.form : null;
    const button = isSubmit(x) || !(isField || isChoice) ? x : form && fieldsOf(form).find(isSubmit);
    const dialog = closest(x, DIALOG);
    const handlers = `${button?.getAttribute("onclick")} ${form?.getAttribute("onsubmit")}`;
    const own = name => button?.getAttribute(`form${name}`) ?? form?.getAttribute(name) ?? "";
    return {
      kind: isChoice ? "choice" : isField ? "field" : "button",
      button: button ? nameOf(button) : "",
      is_password: x.matches("input[type=password]"),
      is_the_default: !!form && button === fieldsOf(form).find(isSubmit),
      markup: isField ? "" : short(["id", "class", "data-action", "data-method", "data-testid"].map(n => x.getAttribute(n) ?? "").join(" "), 200),
      opens: !!button?.matches(OPENER) || !!form?.matches(OPENER) || /confirm\(|modal|dialog/i.test(handlers),
      acts_on_change: /submit|fetch|location/i.test(x.getAttribute("onchange") ?? ""),
      dialog: dialog ? titleOf(dialog) : null,
      near: dialog ? wordsIn(dialog) : wordsNear(button ?? x),
      form: form ? formIndex(form) : null,
      method: own("method").toUpperCase() || "GET",
      url: form ? Object.assign(document.createElement("a"), { href: own("action") }).href : "",
      field: form && button?.name ? [button.name, short(button.value)] : null,
    };
  };

  const controls = {};
  if (target) {
    let reached = target;
    if (isForAKey) {
      target.focus();  // if it cannot take the focus, the key goes to what has it
      for (let x = document.activeElement; x && x !== document.body; x = x.shadowRoot?.activeElement) reached = x;
    } else {
      const { x, y, width, height } = target.getBoundingClientRect();
      const inner = target.getRootNode().elementFromPoint(x + width / 2, y + height / 2);
      reached = target.contains(inner) ? inner : target;
      reached = closest(reached, "label")?.control ?? closest(reached, CONTROL) ?? target;
    }
    controls.target = describe(reached);
  } else {
    const isPlainLink = x => x.matches("a[href]:not([onclick], [href^='#'], [class*=delete i])") && !x.matches(OPENER) && !closest(x, DIALOG);
    for (const each of all(CONTROL).filter(x => !isPlainLink(x)).slice(-MOST_CONTROLS)) {
      const { x, y, width, height } = each.getBoundingClientRect();
      if (width && height) controls[[x, y, width, height].map(Math.round).join(" ")] = describe(each);
    }
  }
  return {
    controls,
    forms,
    titles: [document.title, ...all("h1").filter(x => x.checkVisibility()).slice(0, 3).map(x => x.textContent)].map(x => short(x)),
    chosen: chosenAmong(all("select, input:checked, [aria-checked=true]").slice(0, MOST_FIELDS)),
    closed_dialogs: all(DIALOG).filter(x => !x.checkVisibility()).slice(0, 20).map(x => short(x.textContent, LONGEST)),
  };
}
