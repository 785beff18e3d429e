// Counts down a timed pause, and blocks the form until it ends. The server enforces the same time.
"use strict";
(() => {
  const countdown = document.querySelector(".countdown");
  const form = countdown.closest("form");
  const submitButton = form.querySelector("[type=submit]");
  // The wall clock, since performance.now() stops while some phones sleep.
  const endTime = Date.now() + 1000 * countdown.dataset.seconds;
  const getRemainingSeconds = () => Math.max(0, Math.ceil((endTime - Date.now()) / 1000));

  function updateCountdown() {
    const seconds = getRemainingSeconds();
    countdown.querySelector("strong").textContent = seconds;
    // form.js reports this as activity, so that a long pause does not time the participant out.
    form.dispatchEvent(new Event("input"));
    submitButton.setAttribute("aria-disabled", seconds > 0);
    if (seconds) setTimeout(updateCountdown, (endTime - Date.now()) % 1000 || 1000);
    else countdown.querySelector("[role=status]").textContent = countdown.dataset.done;
  }

  form.addEventListener("submit", (event) => {
    if (!getRemainingSeconds()) return;
    event.preventDefault();
    countdown.focus();
  });
  updateCountdown();
})();
