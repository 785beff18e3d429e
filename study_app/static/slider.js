// Gives each long scale's number field a slider, whose handle shows only once there is an answer.
// On a line scale the slider replaces the number field, which is hidden but still submitted.
// The native slider serves keys and screen readers, but not pointers: a scroll that began on it
// would move it, and its hidden handle would capture clicks near the midpoint.
"use strict";
for (const numberInput of document.querySelectorAll(".slider [type=text]")) {
  const DRAG_THRESHOLD_PX = 6;
  const { min, max, disabled } = numberInput;
  const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const slider = createElement("input", { type: "range", min, max, disabled });
  const sliderArea = createElement("div", { className: "line" });
  const fieldset = numberInput.closest("fieldset");
  if (fieldset.classList.contains("unnumbered")) {
    // The error summary links to this ID.
    slider.id = numberInput.id;
    numberInput.removeAttribute("id");
    numberInput.hidden = true;
    const legend = Object.assign(fieldset.querySelector("legend"), { id: `l${slider.id.slice(1)}` });
    slider.setAttribute("aria-labelledby", legend.id);
    slider.setAttribute("aria-describedby", fieldset.getAttribute("aria-describedby"));
  } else {
    slider.setAttribute("aria-label", numberInput.getAttribute("aria-label"));
  }
  sliderArea.append(slider);
  numberInput.before(createElement("p", { className: "hint", textContent: numberInput.dataset.hint }));
  numberInput.after(sliderArea);

  const updateSlider = () => {
    // The code points of Arabic, Persian and full-width digits end in their value.
    const text = numberInput.value.replace(/[٠-٩۰-۹０-９]/g, (digit) => digit.charCodeAt(0) % 16);
    const value = Number(text.trim().replace("−", "-") || NaN);
    const isUnset = !(Number.isInteger(value) && value >= min && value <= max);
    slider.value = isUnset ? "" : value;
    slider.classList.toggle("unset", isUnset);
    slider.setAttribute("aria-valuetext", isUnset ? numberInput.dataset.unset : slider.value);
  };
  const setValue = (value) => {
    numberInput.value = value;
    numberInput.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const setValueAtPointer = ({ clientX }) => {
    const { left, right, width } = sliderArea.getBoundingClientRect();
    const { fontSize, direction } = getComputedStyle(sliderArea);
    const handleWidth = parseFloat(fontSize);
    const offset = direction === "rtl" ? right - clientX : clientX - left;
    const fraction = Math.min(1, Math.max(0, (offset - handleWidth / 2) / (width - handleWidth)));
    setValue(Number(min) + Math.round(fraction * (max - min)));
  };
  updateSlider();
  numberInput.addEventListener("input", updateSlider);
  slider.addEventListener("input", () => setValue(slider.value));

  // A touch may begin a scroll, so it sets the value only on release or on a horizontal drag.
  let gesture = null;
  sliderArea.addEventListener("pointerdown", (event) => {
    if (slider.disabled || event.button || !event.isPrimary) return;
    gesture = { startX: event.clientX, initialValue: numberInput.value, isDragging: event.pointerType === "mouse" };
    sliderArea.setPointerCapture(event.pointerId);
    if (gesture.isDragging) setValueAtPointer(event);
  });
  sliderArea.addEventListener("pointermove", (event) => {
    if (!gesture || !event.isPrimary) return;
    gesture.isDragging ||= Math.abs(event.clientX - gesture.startX) > DRAG_THRESHOLD_PX;
    if (gesture.isDragging) setValueAtPointer(event);
  });
  sliderArea.addEventListener("pointerup", (event) => {
    if (!gesture || !event.isPrimary) return;
    gesture = null;
    setValueAtPointer(event);
    slider.focus({ preventScroll: true, focusVisible: false });
  });
  sliderArea.addEventListener("pointercancel", () => {
    if (gesture) setValue(gesture.initialValue);
    gesture = null;
  });
}
