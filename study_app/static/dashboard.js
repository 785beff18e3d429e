// Keeps #content up to date every data-refresh seconds, guards forms, and copies the share link.
"use strict";
(() => {
  const REQUEST_TIMEOUT_MS = 15000;
  const DOUBLE_CLICK_MS = 1000;
  const content = document.querySelector("#content");
  const offlineNotice = document.querySelector("#offline");

  // Reveals the controls that need this script.
  function enableControls(root) {
    for (const element of root.querySelectorAll("#live-switch, [data-print]")) element.hidden = false;
    for (const element of root.querySelectorAll("[data-copy]")) element.hidden = !navigator.clipboard;
  }

  function getNodeKey(node) {
    const names = node instanceof Element ? ["id", "class", "action", "name", "href"] : [];
    return JSON.stringify([node.nodeName, ...names.map((name) => node.getAttribute(name))]);
  }

  // Updates `currentNode` in place, so that focus, scroll positions and typed text are kept.
  function updateNode(currentNode, latestNode) {
    if (currentNode.isEqualNode(latestNode)) return;
    if (!(currentNode instanceof Element)) {
      currentNode.nodeValue = latestNode.nodeValue;
      return;
    }
    for (const name of currentNode.getAttributeNames()) {
      if (!latestNode.hasAttribute(name)) currentNode.removeAttribute(name);
    }
    for (const { name, value } of latestNode.attributes) {
      if (currentNode.getAttribute(name) !== value) currentNode.setAttribute(name, value);
    }
    // Text has no identity: a match between distant text nodes would remove the elements between.
    let cursor = currentNode.firstChild;
    for (const child of [...latestNode.childNodes]) {
      const key = getNodeKey(child);
      let match = cursor;
      while (match && getNodeKey(match) !== key) match = child instanceof Element ? match.nextSibling : null;
      if (!match) {
        currentNode.insertBefore(child, cursor);
        continue;
      }
      while (cursor !== match) cursor = removeNode(cursor);
      updateNode(match, child);
      cursor = match.nextSibling;
    }
    while (cursor) cursor = removeNode(cursor);
  }

  // Returns the next sibling.
  function removeNode(node) {
    const sibling = node.nextSibling;
    node.remove();
    return sibling;
  }

  // Resolves to { ok, html } of this page, or to null if the server is unreachable or failed.
  async function fetchPage() {
    let page = null;
    try {
      const response = await fetch(location.href, {
        headers: { "X-Live-Refresh": "1" },
        redirect: "manual",
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      });
      if (response.status < 500) page = { ok: response.ok, html: await response.text() };
    } catch {
      // A network failure or a timeout: the notice below reports it.
    }
    offlineNotice.hidden = page !== null;
    return page;
  }

  async function refreshContent() {
    if (document.hidden || document.querySelector("#live-switch input")?.checked === false) return;
    const page = await fetchPage();
    if (!page) return;
    // The session has expired, or the page's resource was deleted.
    if (!page.ok) return location.reload();
    const latestNode = new DOMParser().parseFromString(page.html, "text/html").querySelector("#content");
    enableControls(latestNode);
    updateNode(content, latestNode);
  }

  let refreshTimer;
  function scheduleRefresh(seconds = content.dataset.refresh) {
    clearTimeout(refreshTimer);
    if (!content.dataset.refresh) return;
    refreshTimer = setTimeout(() => refreshContent().finally(() => scheduleRefresh()), seconds * 1000);
  }

  // Checks the size, the server and the login first, since an upload can take minutes.
  async function submitUpload(form) {
    const input = form.querySelector("[type=file]");
    if (input.files[0].size > Number(input.dataset.maxBytes)) {
      input.setCustomValidity(input.dataset.tooLarge);
      input.addEventListener("change", () => input.setCustomValidity(""), { once: true });
      return input.reportValidity();
    }
    const page = await fetchPage();
    if (!page) return;
    // Without the file, an expired session is reported without an upload.
    form.enctype = page.ok ? "multipart/form-data" : "application/x-www-form-urlencoded";
    form.querySelector("[role=status]").hidden = false;
    form.submit();
  }

  const submitTimes = new WeakMap();
  document.addEventListener("submit", (event) => {
    const button = event.submitter ?? event.target;
    if (event.timeStamp - submitTimes.get(button) < DOUBLE_CLICK_MS) return event.preventDefault();
    submitTimes.set(button, event.timeStamp);
    // A refresh that reloaded the page now would cancel the submission.
    scheduleRefresh(REQUEST_TIMEOUT_MS / 1000);
    if (event.target.querySelector("[type=file]")) {
      event.preventDefault();
      submitUpload(event.target);
    }
  });

  document.addEventListener("click", async ({ target }) => {
    if ("print" in target.dataset) print();
    if (!target.dataset.copy) return;
    await navigator.clipboard.writeText(document.getElementById(target.dataset.copy).value);
    target.textContent = target.dataset.done;
  });

  document.addEventListener("visibilitychange", () => scheduleRefresh(0));
  enableControls(content);

  // Keeps a tablet's screen on. The browser releases the lock whenever the tab is hidden.
  const requestWakeLock = () => document.hidden || navigator.wakeLock?.request().catch(() => {});
  if (content.querySelector("[data-wake-lock]")) {
    document.addEventListener("visibilitychange", requestWakeLock);
    requestWakeLock();
  }
  scheduleRefresh();
})();
