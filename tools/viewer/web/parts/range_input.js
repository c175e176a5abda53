// Choosing a time range, with the pointer and the keyboard.

import {h} from '../dom.js';
import {spanToText} from '../model/scene.js';
import * as state from '../state.js';

export const LEAST_DRAG = 4;
const KEY_STEPS = 50;

/**
 * The style that puts an element over its part of what is shown.
 * @param {Span} span
 * @param {Span} shown
 */
export function placeOver(span, shown) {
    const [left, right] = [span.start, span.end].map(
        time => 100 * Math.min(Math.max((time - shown.start) / (shown.end - shown.start), 0), 1),
    );
    return {left: `${left}%`, width: `${right - left}%`};
}

/** @param {Dataset} dataset @param {Span | null} range @param {boolean} [minor] */
function select(dataset, range, minor) {
    state.set({event: '', range: range ? spanToText(dataset, range) : ''}, minor);
}

/**
 * Returns the highlight that lies over the lanes, and the listeners for the element around them.
 * @param {Scene} scene
 * @param {Span} shown
 */
export function rangeInput({dataset, filter: {range}}, shown) {
    const band = h('div', {hidden: !range, style: range ? placeOver(range, shown) : {}});
    const overlay = h('div', {class: 'overlay'}, band),
        length = shown.end - shown.start;

    /** @param {number} x */
    function timeAt(x) {
        const {left, width} = overlay.getBoundingClientRect();
        return shown.start + length * Math.min(Math.max((x - left) / width, 0), 1);
    }

    /** @param {PointerEvent} down */
    function onpointerdown(down) {
        const target = /** @type {Element} */ (down.target);
        if (down.button || !target.closest('.track')) return;
        /** @type {Span | null} */
        let dragged = null;
        const move = (/** @type {PointerEvent} */ {clientX}) => {
            if (!dragged && Math.abs(clientX - down.clientX) < LEAST_DRAG) return;
            const [start, end] = [down.clientX, clientX].map(timeAt).sort((a, b) => a - b);
            dragged = {start, end};
            band.hidden = false;
            Object.assign(band.style, placeOver(dragged, shown));
        };
        window.addEventListener('pointermove', move);
        window.addEventListener(
            'pointerup',
            up => {
                window.removeEventListener('pointermove', move);
                if (up.defaultPrevented) return;
                const isEmpty = dragged && dragged.start === dragged.end;
                if (isEmpty) band.hidden = true;
                if (dragged || !target.closest('button')) select(dataset, isEmpty ? null : dragged);
            },
            {once: true},
        );
    }

    /** @param {KeyboardEvent} event */
    function onkeydown(event) {
        const sign = Number(event.key === 'ArrowRight') - Number(event.key === 'ArrowLeft');
        if (!sign || event.altKey) return;
        event.preventDefault();
        const step = length / KEY_STEPS;
        if (!range) return select(dataset, {start: shown.start, end: shown.start + 5 * step});
        const move = Math.max(
            Math.min(sign * step, shown.end - range.end),
            event.shiftKey ? step - range.end + range.start : shown.start - range.start,
        );
        select(
            dataset,
            {start: range.start + (event.shiftKey ? 0 : move), end: range.end + move},
            true,
        );
    }

    return {overlay, listeners: {onpointerdown, onkeydown}};
}
