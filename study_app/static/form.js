// Progressive enhancement of participant forms: drafts, conditional questions and fetch submission.
"use strict";
(() => {
  const SEND_TIMEOUT_MS = 20000;
  const DOUBLE_CLICK_MS = 3000;
  const MAX_REPORT_INTERVAL_MS = 60000;
  const options = document.currentScript.dataset;
  // A field named "dataset", "action" or "submit" shadows that property of the form.
  const form = document.querySelector("form[data-storage-key]");
  const storageKey = form?.getAttribute("data-storage-key");
  const draftKey = `${storageKey} answers`;
  const inputs = [...(form?.querySelectorAll("input:not([type=hidden]), textarea") ?? [])];
  const errorSummary = document.querySelector(".errors");
  const isCheckable = (input) => input.type === "radio" || input.type === "checkbox";

  // The server also accepts Arabic, Persian and full-width digits, whose code points end in their value.
  const parseNumber = (text) =>
    Number(text.replace(/[٠-٩۰-۹０-９]/g, (digit) => digit.charCodeAt(0) % 16).replace("−", "-").replace(",", "."));

  // The browser can refuse any access to localStorage, and drafts are then not kept.
  function accessStorage(action) {
    try {
      action(localStorage);
    } catch (error) {
      if (!(error instanceof DOMException)) throw error;
    }
  }

  // A key holds the page token, which differs for every participant and page.
  function discardOtherDrafts(storage) {
    for (const key of Object.keys(storage)) {
      const isCurrent = form && key.startsWith(`${storageKey} `);
      if (key.startsWith(options.discard) && !isCurrent) storage.removeItem(key);
    }
  }

  function saveDraft(storage) {
    const filledInputs = inputs.filter((input) => (isCheckable(input) ? input.checked : input.value));
    storage.setItem(draftKey, new URLSearchParams(filledInputs.map((input) => [input.name, input.value])));
  }

  function restoreDraft(storage) {
    const draft = new URLSearchParams(storage.getItem(draftKey) ?? "");
    for (const input of inputs.filter(({ name }) => draft.has(name))) {
      if (isCheckable(input)) input.checked = draft.getAll(input.name).includes(input.value);
      else input.value = draft.get(input.name);
    }
  }

  function showConditionalQuestions() {
    for (const question of form.querySelectorAll("[data-if]")) {
      const triggerValues = question.dataset.is.split(" ").map(Number);
      const filledInputs = inputs.filter((input) => !input.disabled && (isCheckable(input) ? input.checked : input.value.trim()));
      question.hidden = !filledInputs.some(
        (input) => input.name === question.dataset.if && triggerValues.includes(parseNumber(input.value)),
      );
      question.querySelectorAll("input, textarea").forEach((input) => (input.disabled = question.hidden));
      question.querySelector(".condition")?.setAttribute("hidden", "");
    }
  }

  // A submission is final, so Enter submits only from the last text field.
  function handleEnter(event) {
    const field = event.target;
    if (event.key !== "Enter" || event.isComposing || field.tagName !== "INPUT") return;
    event.preventDefault();
    if (event.repeat || field.type !== "text") return;
    const isAfterField = (input) => field.compareDocumentPosition(input) & Node.DOCUMENT_POSITION_FOLLOWING;
    // A line's number field is hidden, and its slider is not among `inputs`.
    const getControl = (input) => (input.hidden ? input.parentElement.querySelector("[type=range]") : input);
    const nextField = inputs.find((input) => !input.disabled && isAfterField(input));
    if (nextField) getControl(nextField).focus();
    else form.querySelector("[type=submit]").click();
  }

  // Report input as activity, so that a participant who is still typing does not time out.
  let lastReportTime = Date.now();
  function reportActivity() {
    const url = form.getAttribute("data-report");
    const intervalMs = Math.min(MAX_REPORT_INTERVAL_MS, (form.getAttribute("data-timeout-minutes") * 60000) / 4);
    if (!url || Date.now() - lastReportTime < intervalMs) return;
    lastReportTime = Date.now();
    const tokens = [...form.querySelectorAll("[name=csrf_token], [name=_page]")];
    navigator.sendBeacon(url, new URLSearchParams(tokens.map((input) => [input.name, input.value])));
  }

  // With fetch, a failed request leaves the page in place, with its answers and buffered audio.
  async function sendPage() {
    const button = form.querySelector("[type=submit]");
    const controller = new AbortController();
    const timeout = setTimeout(() => controller.abort(), SEND_TIMEOUT_MS);
    const body = new URLSearchParams(new FormData(form));
    form.querySelector(".send-error")?.remove();
    button.setAttribute("aria-busy", "true");
    const request = { method: "POST", body, signal: controller.signal };
    const response = await fetch(form.getAttribute("action"), request).catch(() => null);
    clearTimeout(timeout);
    if (response && response.status < 500) {
      // A response without a redirect stored nothing. Only a native submission can display it.
      if (response.redirected) location.assign(response.url);
      else HTMLFormElement.prototype.submit.call(form);
      await new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MS));
    } else {
      const message = document.createElement("p");
      message.className = "send-error";
      message.setAttribute("role", "alert");
      message.textContent = form.getAttribute(response ? "data-server-error" : "data-send-error");
      button.before(message);
      button.textContent = form.getAttribute("data-retry-label");
      button.scrollIntoView({ block: "nearest" });
    }
    button.removeAttribute("aria-busy");
  }

  // Make the history entry a GET of the form's own page, so that Back and reload resubmit nothing.
  if ("posted" in options) {
    const isFromThisSite = document.referrer.startsWith(`${location.origin}/`);
    history.replaceState(null, "", isFromThisSite ? document.referrer : location.href);
  }
  // A page restored from the back/forward cache may be one that was already answered.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  errorSummary?.focus();
  // The server's messages are in the study's language and name every problem at once.
  for (const pageForm of document.forms) pageForm.noValidate = true;
  if (options.discard) accessStorage(discardOtherDrafts);

  // The second half of a double click can reach the next page and activate a control there.
  addEventListener("click", (event) => event.detail > 1 && event.preventDefault(), { capture: true, once: true });

  let lastSubmitTime = -Infinity;
  addEventListener("submit", (event) => {
    if (event.defaultPrevented) return;
    if (event.target === form) {
      event.preventDefault();
      if (!form.querySelector("[aria-busy]")) sendPage();
    } else if (performance.now() - lastSubmitTime < DOUBLE_CLICK_MS) {
      event.preventDefault();
    } else {
      lastSubmitTime = performance.now();
    }
  });
  if (!form) return;

  // A rejected page already shows what was sent.
  if (!errorSummary) accessStorage(restoreDraft);
  accessStorage(saveDraft);
  showConditionalQuestions();
  for (const input of form.querySelectorAll("[data-inputmode]")) input.inputMode = input.dataset.inputmode;
  form.addEventListener("keydown", handleEnter);
  form.addEventListener("input", () => {
    showConditionalQuestions();
    reportActivity();
    // A missing key means that another tab has moved on, finished or withdrawn.
    accessStorage((storage) => draftKey in storage && saveDraft(storage));
  });
})();
