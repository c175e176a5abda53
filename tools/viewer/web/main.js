// Shows the data that the page holds or, if it has none, that of the intake that serves it.

import {h} from './dom.js';
import {isDark, systemIsDark} from './graphs/palette.js';
import {handleKey} from './keys.js';
import {alerts, clearOutcome} from './live/alerts.js';
import {indexPage} from './live/index_page.js';
import {takeKeyFromUrl} from './live/key.js';
import {openedPage} from './live/opened_page.js';
import {memo} from './memo.js';
import {help} from './parts/masthead.js';
import {hideTooltip, tooltip} from './parts/tooltip.js';
import {showProfiles} from './profile_page.js';
import * as state from './state.js';

const root = h('div'),
    embedded = document.getElementById('data'),
    lastPage = memo();
/** @type {PageData | null} */
const data = embedded && JSON.parse(embedded.textContent || '');
/** @type {Scene | null} */
let scene = null;
/** @type {LivePage | null} */
let page = null;

function drawLive() {
    const open = state.get('open');
    page = lastPage([open], () => {
        if (page) page.stop();
        clearOutcome();
        return open
            ? openedPage(root, open === 'all' ? '' : open, draw)
            : indexPage(root, page !== null);
    });
    return page.draw();
}

function draw() {
    document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
    hideTooltip();
    scene = data ? showProfiles(root, data) : drawLive();
}

document.body.append(root, tooltip, help);
if (!data) {
    document.body.append(alerts);
    takeKeyFromUrl();
}
state.onChange(draw);
systemIsDark.addEventListener('change', draw);
window.addEventListener('resize', draw);
window.addEventListener('keydown', event => handleKey(event, scene));
draw();
if (data) document.body.dataset.ready = '';
