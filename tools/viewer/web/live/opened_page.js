// The profiles that a filter picks among the intake's.

import {fill, h} from '../dom.js';
import {sceneOf} from '../model/scene.js';
import {button} from '../parts/controls.js';
import {masthead} from '../parts/masthead.js';
import {showProfiles} from '../profile_page.js';
import * as state from '../state.js';
import {showFailure} from './alerts.js';
import {ask, POLL_MS, urlOf, watch} from './api.js';
import {leftLists} from './index_page.js';
import {mergeButton} from './save.js';
import {selectionOf} from './selection.js';

/** @param {PageData} data */
function saveButton(data) {
    return mergeButton(only => {
        const scene = sceneOf(data),
            {measure} = scene.dataset;
        return {
            filter: {...(measure !== 'time' && {type: measure})},
            selection: selectionOf(scene, only),
        };
    });
}

function linkToLists() {
    const left = leftLists();
    const attributes = {href: state.freshLink(left ? left.chosen : {}), 'data-key': 'index'};
    return h('a', attributes, left ? 'Back to the list' : 'All sessions');
}

/**
 * New uploads are offered, not added: the figures must not move while someone reads them.
 * @param {Element} root
 * @param {string} query
 * @param {() => void} redraw
 * @returns {LivePage}
 */
export function openedPage(root, query, redraw) {
    /** @type {PageData | null} */
    let data = null;
    let fault = '',
        newest = 0,
        newestLoaded = 0,
        timer = 0,
        isLoading = false,
        stopped = false;

    /** @param {string} cause empty if all went well @param {boolean} [isOutage] */
    function finishLoading(cause, isOutage) {
        isLoading = false;
        fault = cause;
        if (stopped) return;
        if (data && fault) showFailure(`Nothing new was loaded. ${fault}`);
        else if (isOutage) timer = window.setTimeout(load, POLL_MS);
        redraw();
        document.body.dataset.ready = '';
    }

    function load() {
        window.clearTimeout(timer);
        if (isLoading) return;
        const known = newest;
        isLoading = true;
        redraw();
        ask(urlOf('page.json', query), answer => answer.json()).then(
            loaded => {
                if (loaded.uploads.length) [data, newestLoaded] = [loaded, known];
                finishLoading(loaded.uploads.length ? '' : 'The intake holds no such upload.');
            },
            ({message, status}) => finishLoading(message, !status),
        );
    }

    const unwatch = watch([urlOf('uploads', `${query}&order=newest&limit=1`)], answers => {
        if (answers) newest = (answers[0].uploads[0] || {id: 0}).id;
        if (data) redraw();
        else load();
    });

    function draw() {
        if (data) {
            const news = isLoading ? 'Loading…' : newest > newestLoaded && 'Load new uploads';
            const links = h(
                'span',
                {class: 'links'},
                linkToLists(),
                saveButton(data),
                news && button('news', news, load, {class: 'news'}),
            );
            return showProfiles(root, data, links);
        }
        const notice = {class: fault ? 'notice error' : 'notice', role: 'status'};
        fill(root, masthead(linkToLists()), h('main', {}, h('p', notice, fault || 'Loading…')));
        return null;
    }

    return {
        draw,
        stop() {
            stopped = true;
            window.clearTimeout(timer);
            unwatch();
        },
    };
}
