// The form for a provider's key: it shows the fields that the chosen provider needs, and starts a sign-in.

import { all, complain, one } from "./dom.js";
import { post } from "./server.js";

function describeProvider(form) {
  const { model, current = "", site, address = "", example = "" } = form.elements.provider.selectedOptions[0].dataset;
  Object.assign(form.elements.address, { value: address, placeholder: example });
  Object.assign(form.elements.model, { value: current, placeholder: model, required: !model && !current });
  Object.assign(one("[data-key-site] a", form), { href: `https://${site}/`, textContent: site });
  one("[data-key-site]", form).hidden = !site;
}

async function showSignInLink(form) {
  complain(form, "");
  try {
    const { link } = await post(form.getAttribute("action"), { provider: form.elements.provider.value, sign_in: true });
    one("[data-sign-in-steps] a", form).href = link;
    one("[data-sign-in-steps] > div", form).hidden = false;
  } catch (error) {
    complain(form, error);
  }
}

for (const form of all(".key-form")) {
  describeProvider(form);
  form.elements.provider.addEventListener("change", () => describeProvider(form));
  form.addEventListener("reset", () => setTimeout(() => describeProvider(form)));
  one("[data-sign-in]", form).addEventListener("click", () => showSignInLink(form));
}
