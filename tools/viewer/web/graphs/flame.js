// A flame graph on a canvas. All that are on the page share their zoom, search and cursor.

import {group} from 'd3-array';
import {afterLayout, drawingContext, h} from '../dom.js';
import {shorten} from '../model/names.js';
import {functionOf, namesTo} from '../model/tree.js';
import {hideTooltip, showTooltip} from '../parts/tooltip.js';
import * as state from '../state.js';
import {boxBeside, layOut} from './flame_layout.js';
import {palette} from './palette.js';

const ROW = 22,
    PADDING = 5;
const FONT = '12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';

/** @typedef {import('./flame_layout.js').Box} Box */
/**
 * @typedef {object} Look
 * @property {string} key
 * @property {string} title
 * @property {Float64Array} totals the width of each node
 * @property {(node: number) => string} colourOf
 * @property {(node: number) => string} figureOf stands after the name, where there is room
 * @property {(node: number) => Child} describe
 */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {Fn} fn
 * @param {() => string} figure
 * @param {number} letter its width
 */
function drawLabel(context, box, fn, figure, letter) {
    const {name} = fn,
        room = Math.floor((box.width - 2 * PADDING) / letter),
        y = box.row * ROW + 15;
    context.fillText(shorten(fn, room), box.x + PADDING, y, box.width - 2 * PADDING);
    const after = room > name.length + 6 ? figure() : '';
    if (!after || name.length + after.length + 2 > room) return;
    context.globalAlpha = 0.75;
    context.fillText(after, box.x + box.width - PADDING - after.length * letter, y);
    context.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box[][]} rows
 * @param {Scene} scene
 * @param {Look} look
 */
function draw(context, rows, {dataset, matches}, look) {
    const colours = palette();
    context.font = FONT;
    const letter = context.measureText('m').width;
    const boxes = rows.flat();
    const isMatch = (/** @type {Box} */ box) => matches && matches[dataset.tree.fn[box.node]];
    const isFaint = (/** @type {Box} */ box) => !isMatch(box) && (box.isCaller || matches);
    /** @param {Box} box */
    function colourOf(box) {
        if (isMatch(box)) return colours.match;
        return isFaint(box) || !box.node ? colours.neutral : look.colourOf(box.node);
    }
    // Setting a colour costs more than filling a box.
    for (const [colour, alike] of group(boxes, colourOf)) {
        context.fillStyle = colour;
        for (const {x, row, width: exact} of alike) {
            const left = Math.round(x),
                width = Math.round(x + exact) - left;
            context.fillRect(left, row * ROW, width > 3 ? width - 1 : Math.max(width, 1), ROW - 1);
        }
    }
    for (const box of boxes.filter(({width}) => width >= 2 * PADDING + 3 * letter)) {
        context.fillStyle = isFaint(box) ? colours.faintText : colours.text;
        const fn = functionOf(dataset, box.node);
        drawLabel(context, box, fn, () => look.figureOf(box.node), letter);
    }
}

/**
 * Outlines the node in every graph that shows it.
 * @param {number} node or -1
 */
function markEverywhere(node) {
    for (const graph of document.querySelectorAll('.flame')) {
        graph.dispatchEvent(new CustomEvent('mark', {detail: node}));
    }
}

/** @param {Scene} scene @param {Look} look */
export function flameGraph(scene, look) {
    const {dataset, zoom} = scene;
    const canvas = h('canvas'),
        cursor = h('div', {class: 'cursor', hidden: true});
    /** @type {Box[][]} */
    let rows = [];
    /** @type {Box | undefined} */
    let current;

    const boxOf = (/** @type {number} */ node) => rows.flat().find(box => box.node === node);
    const zoomTo = (/** @type {number} */ node) => state.set({zoom: namesTo(dataset, node)});

    /** @param {Box | undefined} box @param {MouseEvent} [pointer] */
    function point(box, pointer) {
        if (box !== current) markEverywhere(box ? box.node : -1);
        current = box;
        if (!box) return hideTooltip();
        if (!pointer) cursor.scrollIntoView({block: 'nearest'});
        const frame = cursor.getBoundingClientRect();
        showTooltip(pointer ? pointer.clientX : frame.left, frame, look.describe(box.node));
    }

    /** @param {MouseEvent} event */
    function boxUnder(event) {
        const {left, top} = canvas.getBoundingClientRect(),
            x = event.clientX - left;
        return (rows[Math.floor((event.clientY - top) / ROW)] || []).find(
            box => x >= box.x && x < box.x + box.width,
        );
    }

    /** @param {KeyboardEvent} event */
    function onkeydown(event) {
        const from = current || /** @type {Box} */ (boxOf(zoom));
        if (event.altKey || event.ctrlKey || event.metaKey) return;
        if (event.key === 'Enter') zoomTo(from.node);
        else if (event.key === 'Backspace') zoomTo(dataset.tree.parent[zoom]);
        else if (!event.key.startsWith('Arrow')) return;
        else point(boxBeside(dataset.tree, rows, from, event.key) || from);
        event.preventDefault();
    }

    /** @param {CustomEvent<number>} event */
    function onmark({detail}) {
        const box = boxOf(detail);
        cursor.hidden = !box;
        if (!box) return;
        Object.assign(cursor.style, {
            left: `${box.x}px`,
            top: `${box.row * ROW}px`,
            width: `${box.width}px`,
            height: `${ROW}px`,
        });
    }

    const graph = h(
        'div',
        {
            class: 'flame',
            'data-key': look.key,
            tabindex: 0,
            role: 'application',
            onkeydown,
            onmark,
            'aria-label': `${look.title} flame graph. Arrows move, Enter and Backspace zoom.`,
            onmousemove: (/** @type {MouseEvent} */ event) => point(boxUnder(event), event),
            onmouseleave: () => point(undefined),
            onblur: () => point(undefined),
            onclick: (/** @type {MouseEvent} */ event) => {
                const box = boxUnder(event);
                if (box) zoomTo(box.node);
            },
        },
        canvas,
        cursor,
        !(look.totals[zoom] > 0) &&
            h('p', {class: 'empty'}, zoom ? 'None under this frame.' : 'None in this selection.'),
    );
    afterLayout(() => {
        rows = layOut(dataset.tree, look.totals, zoom, graph.clientWidth);
        draw(drawingContext(canvas, graph.clientWidth, rows.length * ROW), rows, scene, look);
    });
    return graph;
}
