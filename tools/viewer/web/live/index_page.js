// The intake's first page: filters, and lists that keep themselves up to date.

import {fill, h} from '../dom.js';
import {button, card} from '../parts/controls.js';
import {masthead} from '../parts/masthead.js';
import * as state from '../state.js';
import {urlOf, watch} from './api.js';
import {currentFilter, filterFields} from './filters.js';
import {openLink, sessionList, uploadList} from './lists.js';
import {isPastEnd, placeIn, returnTo} from './place.js';
import {mergeButton} from './save.js';
import {recall, remember} from './tab_storage.js';

const PAGE = 25,
    MOST = 1000;
const TYPING_PAUSE_MS = 200,
    PRESS_MS = 50;

/** @returns {LeftLists | null} */
export const leftLists = () => recall('lists');

const chosen = () => ({...currentFilter(), rows: state.get('rows')});
const rowLimit = () => Math.min(Math.max(parseInt(state.get('rows')) || 0, PAGE), MOST);
const showMore = () => state.set({rows: String(4 * rowLimit())}, true);

/** @param {object} a @param {object} b */
const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** @param {string} key @param {unknown} next */
function more(key, next) {
    if (!next) return null;
    return rowLimit() < MOST
        ? button(key, 'Show more', showMore, {class: 'more'})
        : h('p', {class: 'footnote'}, 'Use the filters to reach older ones.');
}

/** @param {Record<string, string[]>} values those under the filter */
function actions(values) {
    const filter = currentFilter();
    return h(
        'div',
        {class: 'actions'},
        openLink(filter, 'Open all of these'),
        ['version', 'cohort'].map(
            by => values[by].length > 1 && openLink(filter, `Compare ${by}s`, {tab: 'compare', by}),
        ),
        mergeButton(() => ({filter: currentFilter()})),
    );
}

function welcome() {
    const endpoint = new URL('api/v2/profile', location.origin + location.pathname).href;
    return card(
        'Waiting for the first upload',
        null,
        h(
            'div',
            {class: 'prose'},
            h(
                'dl',
                {},
                h('dt', {}, 'Profile a program'),
                h(
                    'dd',
                    {},
                    h('code', {}, `rumprof run --cpu-time --endpoint ${endpoint} -- COMMAND`),
                ),
                h('dt', {}, 'Or send a profile that you have'),
                h('dd', {}, h('code', {}, `rumprof send --endpoint ${endpoint} FILE`)),
            ),
        ),
    );
}

/** @param {Record<string, string>} filter */
function urlsFor(filter) {
    const query = {...filter, limit: String(rowLimit())};
    return [
        urlOf('sessions', query),
        urlOf('uploads', {...query, order: 'newest'}),
        urlOf('values', filter),
        urlOf('values', {}),
    ];
}

/** @param {any[]} answers to urlsFor @param {Record<string, string>} filter */
function listsOf([sessions, uploads, values], filter) {
    if (!uploads.uploads.length) {
        return Object.keys(filter).length
            ? h('p', {class: 'notice'}, 'No upload fits these filters.')
            : welcome();
    }
    return [
        actions(values),
        sessionList(sessions.sessions, filter, more('more-sessions', sessions.next)),
        uploadList(uploads.uploads, more('more-uploads', uploads.next)),
    ];
}

/**
 * @param {Element} root
 * @param {boolean} isReturn from another of the intake's pages
 * @returns {LivePage}
 */
export function indexPage(root, isReturn) {
    const top = h('div'),
        fields = filterFields(),
        lists = h('div', {id: 'lists', class: 'stack'});
    const left = isReturn && leftLists();
    /** @type {ListPlace | null} One that the rows so far do not reach. */
    let wanted = left && isSame(left.chosen, chosen()) ? left.place : null;
    let drawnFilter = currentFilter();
    /** @type {{answers: any[] | null, fault: string, filter: Record<string, string>} | null} */
    let shown = null;
    /** @type {Record<string, string[]>} */
    let allValues = {};
    let watched = '',
        timer = 0,
        unwatch = () => {};

    function notePlace() {
        if (shown && !wanted) remember('lists', {chosen: chosen(), place: placeIn(lists)});
    }

    /** @param {boolean} isStale they are of the last filter, and another has been asked for */
    function drawLists(isStale) {
        window.clearTimeout(timer);
        // A click is lost if its element is replaced between the press and the release.
        if (lists.matches(':active')) timer = window.setTimeout(drawLists, PRESS_MS, isStale);
        if (!shown || lists.matches(':active')) return;
        const {answers, fault, filter} = shown,
            place = isSame(filter, drawnFilter) ? wanted || placeIn(lists) : null;
        const refusal = h('p', {class: 'notice error', role: 'alert'}, fault);
        drawnFilter = filter;
        lists.setAttribute('aria-busy', String(isStale));
        fill(lists, answers ? listsOf(answers, filter) : refusal);
        if (isStale) return;
        wanted = place && isPastEnd(lists, place) ? place : null;
        if (wanted) return showMore();
        if (place) returnTo(lists, place);
        notePlace();
        document.body.dataset.ready = '';
    }

    function follow() {
        const filter = currentFilter(),
            urls = urlsFor(filter);
        if (urls.join() === watched) return;
        watched = urls.join();
        unwatch();
        unwatch = watch(
            urls,
            (answers, fault) => {
                shown = {answers, fault, filter};
                if (answers) allValues = answers[3];
                fields.update(allValues);
                drawLists(false);
            },
            document.activeElement instanceof HTMLInputElement ? TYPING_PAUSE_MS : 0,
        );
        drawLists(true);
    }

    document.title = 'Local intake · rumprof';
    fill(root, top, h('main', {class: 'stack'}, fields.element, lists));
    window.addEventListener('scroll', notePlace);
    lists.addEventListener('click', notePlace);
    return {
        stop() {
            unwatch();
            window.clearTimeout(timer);
            window.removeEventListener('scroll', notePlace);
        },
        draw() {
            fill(
                top,
                masthead(
                    h('h1', {}, 'Local intake'),
                    h('span', {class: 'tag'}, 'updates by itself'),
                ),
            );
            fields.update(allValues);
            follow();
            return null;
        },
    };
}
