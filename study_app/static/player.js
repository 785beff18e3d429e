// Plays each clip from start to end without seeking, and measures the listening time.
"use strict";
// For each player that blocks submission, its button.
const blockingButtons = new Set();
// Each player's render function, since a status message also depends on the other players.
const playerRenderers = [];
const WAS_LOOPING_KEY = "was looping";

function accessSessionStorage(action) {
  try {
    action(sessionStorage);
  } catch {
    // The browser can deny access to sessionStorage.
  }
}

// The server's error names no clip, so its link leads to the first one that is still required.
document.querySelector(".errors a[href='#f-_play']")?.addEventListener("click", (event) => {
  const button = [...document.querySelectorAll(".player button")].find((item) => blockingButtons.has(item));
  if (!button) return;
  event.preventDefault();
  button.focus();
});

document.querySelectorAll(".player").forEach((player) => {
  const suffix = player.dataset.suffix ?? "";
  const audio = player.querySelector("audio");
  const form = player.closest("form");
  const submitButton = form.querySelector("[type=submit]");
  const storageKey = `${form.getAttribute("data-storage-key")} player${suffix}`;
  const reportUrl = form.getAttribute("data-report");
  const requiredFraction = Number(player.dataset.required);
  const maxPlays = Number(player.dataset.maxPlays);
  const isLooped = "looped" in player.dataset;
  const labels = JSON.parse(player.dataset.words);
  const STALL_TIMEOUT_MS = 8000;
  const POSITION_TOLERANCE_S = 0.3;
  const SEEK_RETRY_OFFSET_S = 1;

  // The server's field names. listened: total seconds. heard: furthest fraction of the clip played.
  // position: seconds into the current play.
  const [listened, heard, plays, position] = player.dataset.state.split(" ").map(Number);
  let state = { listened, heard, plays, position };
  // The current failure, as a key of `labels`, or null.
  let failureKey = null;
  let hasEverFailed = false;
  let isBuffering = false;
  let isStalled = false;
  let stallTimer;
  // Whether a looped clip has restarted by itself since the participant last pressed its button.
  let isRepeating = false;
  // Unlike `audio.paused`, a media error does not change this.
  let isPlayRequested = false;

  const appendElement = (parent, tag, properties) =>
    parent.appendChild(Object.assign(document.createElement(tag), properties));
  const button = appendElement(player, "button", { type: "button", id: `f-_play${suffix}` });
  const progressBar = appendElement(player, "progress", { max: 1, value: 0 });
  const statusMessage = appendElement(player, "p", { id: `player-status${suffix}` });
  const stateKeys = Object.keys(state);
  const stateFields = stateKeys.map((key) => appendElement(form, "input", { type: "hidden", name: `_${key}${suffix}` }));
  if (player.hasAttribute("aria-labelledby")) button.setAttribute("aria-labelledby", `${button.id} ${player.getAttribute("aria-labelledby")}`);
  progressBar.setAttribute("aria-hidden", "true");
  statusMessage.setAttribute("role", "status");
  submitButton.setAttribute("aria-describedby", `${submitButton.getAttribute("aria-describedby") ?? ""} ${statusMessage.id}`.trim());
  audio.controls = false;
  // A native loop would look like a seek, so the "ended" handler restarts the clip.
  audio.loop = false;
  player.querySelector(".player-missing")?.remove();

  const hasListenedEnough = () => state.heard >= requiredFraction;
  // A clip that failed before any playback can't be rated, even if requiredFraction is 0.
  const isUnplayable = () => hasEverFailed && !state.listened && !("skippable" in player.dataset);
  const canContinue = () => hasListenedEnough() && !isUnplayable();
  // maxPlays applies only once requiredFraction has been played.
  const isPlayLimitReached = () => maxPlays > 0 && state.plays >= maxPlays && !state.position && hasListenedEnough();

  function renderPlayer() {
    blockingButtons[canContinue() ? "delete" : "add"](button);
    for (const renderControls of playerRenderers) renderControls();
  }

  playerRenderers.push(() => {
    let label = state.plays && !state.position ? labels.playAgain : labels.play;
    let message = canContinue() ? (state.plays ? labels.ready : labels.optional) : labels.required;
    if (canContinue() && state.plays && blockingButtons.size) message = player.dataset.otherRequired;
    if (maxPlays) message += ` ${labels.playsLeft} ${Math.max(0, maxPlays - state.plays)}`;
    if (!audio.paused) label = labels.pause;
    if (isBuffering && !audio.paused) message = labels.loading;
    if (failureKey) [label, message] = [labels.retry, labels[failureKey]];
    if (button.textContent !== label) button.textContent = label;
    if (statusMessage.textContent !== message) statusMessage.textContent = message;
    button.setAttribute("aria-disabled", isPlayLimitReached() && audio.paused);
    submitButton.setAttribute("aria-disabled", blockingButtons.size > 0);
    player.classList.toggle("playing", !audio.paused);
    player.classList.toggle("failed", Boolean(failureKey));
    if (state.position && audio.duration) progressBar.value = state.position / audio.duration;
    else progressBar.value = state.plays && audio.paused ? 1 : 0;
    stateKeys.forEach((key, index) => (stateFields[index].value = state[key]));
  });

  // The server's state is shared between devices; localStorage also covers offline listening.
  try {
    const savedState = JSON.parse(localStorage.getItem(storageKey));
    if (savedState && savedState.listened >= state.listened) {
      state = { ...savedState, plays: Math.max(savedState.plays, state.plays) };
    }
    localStorage.setItem(storageKey, JSON.stringify(state));
  } catch {
    // The browser can deny access to localStorage.
  }

  // Tabs that show the same page share one play count.
  const tabChannel = window.BroadcastChannel && new BroadcastChannel(storageKey);
  tabChannel?.addEventListener("message", ({ data }) => {
    if (!audio.paused || data.listened < state.listened) return;
    state = data;
    isPlayInProgress = state.position > 0;
    renderPlayer();
  });

  // One clip plays at a time, also across the tabs that show this page.
  const playChannel = window.BroadcastChannel && new BroadcastChannel(`${form.getAttribute("data-storage-key")} play`);
  playChannel?.addEventListener("message", () => audio.pause());

  function saveState() {
    tabChannel?.postMessage(state);
    try {
      // A missing key means that form.js, in another tab, has discarded this page's drafts.
      if (storageKey in localStorage) localStorage.setItem(storageKey, JSON.stringify(state));
    } catch {
      // The browser can deny access to localStorage.
    }
  }

  function reportState() {
    renderPlayer();
    saveState();
    if (!reportUrl) return;
    const reportedFields = [...stateFields, ...form.querySelectorAll("[name=csrf_token], [name=_page]")];
    navigator.sendBeacon(reportUrl, new URLSearchParams(reportedFields.map((input) => [input.name, input.value])));
  }

  // Only continuous playback counts: a seek is reverted to `state.position`.
  function updateListeningTime() {
    const elapsedSeconds = audio.currentTime - state.position;
    if (audio.seeking || !isPlayInProgress || elapsedSeconds <= 0) return;
    state.listened += elapsedSeconds;
    state.position = audio.currentTime;
    state.heard = Math.max(state.heard, Math.min(1, state.position / audio.duration) || 0);
    isBuffering = false;
    clearTimeout(stallTimer);
  }

  function restorePosition() {
    if (Math.abs(audio.currentTime - state.position) > POSITION_TOLERANCE_S) audio.currentTime = state.position;
  }

  function showFailure(cause) {
    failureKey = cause;
    hasEverFailed = true;
    isPlayRequested = false;
    audio.pause();
    renderPlayer();
  }

  // Browsers report a failed download and a missing audio device with the same code, so a probe
  // of the clip's address tells them apart.
  async function handleMediaError() {
    const { error } = audio;
    // Chromium intermittently fails to seek near the end of a FLAC file, so resume earlier.
    if (state.position > POSITION_TOLERANCE_S && error.message.includes("seek failed")) {
      // Position 0 would end the play, which may be the last that maxPlays allows.
      state.position = Math.max(POSITION_TOLERANCE_S, state.position - SEEK_RETRY_OFFSET_S);
      audio.load();
      if (isPlayRequested) audio.play().catch(renderPlayer);
      return;
    }
    if (error.code === error.MEDIA_ERR_DECODE) return showFailure("deviceError");
    showFailure("networkError");
    if (error.code === error.MEDIA_ERR_NETWORK) return;
    const probeOptions = { headers: { Range: "bytes=0-1" }, cache: "no-store" };
    const response = await fetch(audio.src, probeOptions).catch(() => null);
    if (response?.ok && audio.error === error) showFailure("deviceError");
  }

  // Each progress event restarts the timer, so a slow download is not a stall.
  function restartStallTimer() {
    clearTimeout(stallTimer);
    stallTimer = setTimeout(() => {
      isStalled = !audio.paused;
      if (isStalled) showFailure("networkError");
    }, STALL_TIMEOUT_MS);
  }

  // Whether the play last added to `state.plays` is unfinished.
  let isPlayInProgress = state.position > 0;

  button.addEventListener("click", () => {
    isRepeating = false;
    if (!audio.paused) return audio.pause();
    if (isPlayLimitReached()) return;
    // load() discards buffered audio, so call it only if playback can't resume.
    if (failureKey && (audio.error || audio.readyState < audio.HAVE_FUTURE_DATA)) audio.load();
    failureKey = null;
    if (isPlayInProgress) restorePosition();
    // Safari allows play() only inside the tap's own handler.
    audio.play().catch((error) => error.name === "AbortError" || audio.error || showFailure("refused"));
    renderPlayer();
  });
  audio.addEventListener("play", () => {
    isPlayRequested = true;
    if (isPlayLimitReached() && !isPlayInProgress) return audio.pause();
    for (const other of document.querySelectorAll("audio")) if (other !== audio) other.pause();
    playChannel?.postMessage(null);
    renderPlayer();
  });
  audio.addEventListener("playing", () => {
    clearTimeout(stallTimer);
    failureKey = null;
    isBuffering = false;
    if (audio.paused) return;
    if (!isPlayInProgress) state.plays += 1;
    isPlayInProgress = true;
    if (isRepeating) renderPlayer();
    else reportState();
  });
  audio.addEventListener("waiting", () => {
    // The seek that restarts a loop also fires this event.
    isBuffering = !(isRepeating && audio.seeking);
    restartStallTimer();
    renderPlayer();
  });
  audio.addEventListener("progress", () => isBuffering && restartStallTimer());
  audio.addEventListener("canplay", () => {
    if (isStalled) failureKey = null;
    isStalled = false;
    renderPlayer();
  });
  audio.addEventListener("timeupdate", () => {
    updateListeningTime();
    saveState();
    renderPlayer();
  });
  audio.addEventListener("pause", () => {
    if (!audio.error) isPlayRequested = false;
    if (!audio.ended) reportState();
  });
  audio.addEventListener("ended", () => {
    updateListeningTime();
    if (isPlayInProgress && audio.duration - state.position <= POSITION_TOLERANCE_S) state.heard = 1;
    state.position = 0;
    isPlayInProgress = isLooped;
    if (isLooped) audio.play().catch(renderPlayer);
    // A report counts as activity, so an abandoned loop that kept reporting would never time out.
    if (!isRepeating) reportState();
    isRepeating = isLooped;
  });
  audio.addEventListener("seeking", restorePosition);
  audio.addEventListener("loadedmetadata", () => {
    restorePosition();
    renderPlayer();
  });
  audio.addEventListener("ratechange", () => audio.playbackRate === 1 || (audio.playbackRate = 1));
  audio.addEventListener("error", handleMediaError);
  const reportIfAhead = () => state.listened > listened && reportState();
  addEventListener("online", reportIfAhead);
  document.addEventListener("visibilitychange", () => document.hidden && !audio.paused && reportState());

  form.addEventListener("submit", (event) => {
    updateListeningTime();
    renderPlayer();
    if (isLooped) accessSessionStorage((storage) => storage.setItem(WAS_LOOPING_KEY, !audio.paused));
    if (canContinue()) return;
    if (!event.defaultPrevented) button.focus();
    event.preventDefault();
  });

  // This script is deferred, so these audio events may already have fired.
  if (audio.readyState > 0) restorePosition();
  if (audio.error) handleMediaError();
  reportIfAhead();
  renderPlayer();
  // A rejected response reloads the page, which must not end the music. The browser may refuse.
  if (isLooped && document.querySelector(".errors")) {
    accessSessionStorage((storage) => storage.getItem(WAS_LOOPING_KEY) === "true" && audio.play().catch(renderPlayer));
  }
});
