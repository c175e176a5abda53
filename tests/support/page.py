"""The viewer's page, as a user reads and works it."""

import re

from selenium.webdriver import ActionChains, Keys

from support.browser import Browser


class Page(Browser):
    def view(self, sandbox, *files, fragment=""):
        result = sandbox.rumprof("view", *files, "-o", "page.html")
        assert result.returncode == 0, result.stderr
        self.open(sandbox.folder / "page.html", fragment)

    def press(self, *keys, on=None):
        if on:
            self.driver.execute_script("arguments[0].focus()", self.find(on))
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def search(self, text):
        """Types over what the box holds."""
        self.driver.execute_script("arguments[0].select()", self.find("#search"))
        self.press(text or Keys.BACKSPACE, on="#search")

    def choose(self, label, text):
        """Picks from a list."""
        options = self.all(f"select[data-key='{label}'] option")
        next(option for option in options if option.get_attribute("textContent") == text).click()

    def figures(self, selector):
        """The exact values behind the rounded ones."""
        return [int(figure.get_attribute("value")) for figure in self.all(f"{selector} data")]

    @property
    def totals(self):
        """Wall time and CPU time, as far as the page shows them."""
        return self.figures("#total-wall") + self.figures("#total-cpu")

    @property
    def explanation(self):
        return [line.get_attribute("textContent") for line in self.all("#why .sentence")]

    def rows(self, selector):
        """The exact figures in each row, by the name that leads it, in the page's order."""
        return dict(self.driver.execute_script("""
            return [...document.querySelectorAll(arguments[0])]
                .filter(row => row.querySelector('.name'))
                .map(row => [row.querySelector('.name').textContent,
                             [...row.querySelectorAll('data')].map(data => Number(data.value))]);
            """, selector))

    @property
    def functions(self):
        return self.rows("#panel .card:has(.switch) tbody tr")


def go_pprof(sandbox, *arguments):
    result = sandbox.run("go", "tool", "pprof", "-symbolize=none", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def go_top(sandbox, file, kind, unit="ns"):
    """The total, and each function's self and total value, as `go tool pprof` has them."""
    text = go_pprof(sandbox, "-top", "-nodefraction=0", f"-unit={unit}", f"-sample_index={kind}",
                    file)
    rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.*?)(?: \(\S*inline\))?$", text,
                      re.M)
    return (int(re.search(r"of (\d+)\S* total", text)[1]),
            {name: (int(own), int(total)) for own, total, name in rows})
