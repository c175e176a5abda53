// Why the selection took its time, in the words of `rumprof why`.

import {h} from '../dom.js';
import {NO_FILTER, selectedEvent, spanToText} from '../model/scene.js';
import {explain, NAME_MARK} from '../model/why.js';
import * as state from '../state.js';
import {button, card} from './controls.js';
import {shortName} from './function_name.js';

/**
 * Shows a lock's holder over the time of a wait.
 * @param {Dataset} dataset
 * @param {Lead} lead
 */
export function followLead(dataset, {thread, span}) {
    const range = span ? spanToText(dataset, span) : '';
    state.set({...NO_FILTER, zoom: '', thread: thread.key, range});
}

/**
 * @param {Dataset} dataset
 * @param {ExplanationLine} line
 * @param {number} index
 * @param {string[]} names of all the lines
 */
function row(dataset, {text, depth, activity, lead}, index, names) {
    const words = text.split(NAME_MARK).map((part, i) => (i % 2 ? shortName(part, names) : part));
    const paddingLeft = `${Math.max(depth - 1, 0) * 18}px`;
    return h(
        'li',
        {class: depth ? 'cause' : 'remark', style: {paddingLeft}},
        depth > 0 && h('i', {class: 'dot', style: {background: `var(--${activity || 'unknown'})`}}),
        h('span', {class: 'sentence'}, words),
        lead &&
            button(`holder:${index}`, 'Show its stacks', () => followLead(dataset, lead), {
                class: 'link',
                title: 'Select the holder during the wait in which it did most of this',
            }),
    );
}

/** @param {Scene} scene */
export function explanation({dataset, filter}) {
    if (dataset.measure !== 'time' || !dataset.data.why.parts.length) return null;
    const lines = explain(dataset, filter, {
        event: selectedEvent(dataset),
        hasThreads: state.getAll('thread').length > 0,
        hasConditions: state.getAll('where').length > 0,
    });
    const names = lines.flatMap(({text}) => text.split(NAME_MARK).filter((_, i) => i % 2));
    return card(
        ['Why', h('small', {}, 'the largest cause first')],
        null,
        h(
            'ul',
            {id: 'why'},
            lines.map((line, i) => row(dataset, line, i, names)),
        ),
    );
}
