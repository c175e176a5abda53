// The timeline's rows of RUM views, operations and hangs.

import {h} from '../dom.js';
import {amount} from '../format.js';
import * as state from '../state.js';
import {button} from './controls.js';
import {placeOver} from './range_input.js';

const ROWS = [
    {title: 'Views', kinds: ['view']},
    {title: 'Operations', kinds: ['operation']},
    {title: 'Hangs', kinds: ['hang', 'long task']},
];
const MAX_LEVELS = 3,
    LEVEL_HEIGHT = 20,
    COLUMNS = 600,
    ROOM_FOR_A_NAME = 12;

/** @param {RumEvent} event */
export function eventTitle({kind, name, start, end, isOpen}) {
    const length = `${isOpen ? 'unfinished after' : 'of'} ${amount(end - start)}`;
    return `${name === kind ? '' : `${name}: `}${kind} ${length}`;
}

/** @param {RumEvent | undefined} event */
export function selectEvent(event) {
    state.set({range: '', event: event ? event.key : ''});
}

/**
 * Events that overlap go below one another. Of those too close to tell apart, the first is drawn.
 * @param {RumEvent[]} events
 * @param {Span} shown
 */
function track(events, shown) {
    const column = (shown.end - shown.start) / COLUMNS,
        chosen = state.get('event');
    /** @type {RumEvent[]} */
    const lastAt = [];
    const buttons = events.map(event => {
        const free = lastAt.findIndex(last => last.end <= event.start + column);
        const level = free >= 0 ? free : Math.min(lastAt.length, MAX_LEVELS - 1);
        const last = lastAt[level],
            isChosen = event.key === chosen;
        if (last && event.end < last.start + column && event.kind !== 'hang' && !isChosen)
            return null;
        lastAt[level] = event;
        const text = event.name === event.kind ? eventTitle(event) : event.name;
        return button(
            event.key,
            event.end - event.start > ROOM_FOR_A_NAME * column && text,
            () => selectEvent(isChosen ? undefined : event),
            {
                class: `event ${event.kind.replace(' ', '-')}`,
                title: eventTitle(event),
                'aria-label': eventTitle(event),
                'aria-pressed': String(isChosen),
                // Views are many, so Tab passes over them; [ and ] reach every event.
                tabindex: event.kind === 'hang' ? 0 : -1,
                style: {...placeOver(event, shown), top: `${level * LEVEL_HEIGHT}px`},
            },
        );
    });
    const height = `${Math.max(lastAt.length, 1) * LEVEL_HEIGHT}px`;
    return h('div', {class: 'track', style: {height}}, buttons);
}

/** @param {Dataset} dataset @param {Span} shown */
export function eventRows(dataset, shown) {
    return ROWS.map(({title, kinds}) => {
        const events = dataset.events.filter(event => kinds.includes(event.kind));
        return (
            events.length > 0 &&
            h(
                'div',
                {class: 'row'},
                h('span', {class: 'label'}, title),
                track(
                    events.filter(event => event.end > shown.start && event.start < shown.end),
                    shown,
                ),
            )
        );
    });
}
