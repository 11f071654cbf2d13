"""Reading a page's text without a browser."""

import re
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

_VOID = {"meta", "link", "img", "br"}


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()
        self.tree.start("root", {})

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, {key: value or "" for key, value in attrs})
        if tag in _VOID:
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag, f"</{tag}> closes another element"

    def handle_data(self, data):
        self.tree.data(data)


class Page:
    def __init__(self, html):
        parser = _Parser()
        parser.feed(re.sub(r"<style>.*?</style>", "", html, flags=re.DOTALL))
        self.root = parser.tree.end("root")

    def all(self, path):
        return self.root.findall(f".//{path}")

    def texts(self, path):
        return [text_of(element) for element in self.all(path)]

    def text(self, path="*[@class]"):
        return self.texts(path)[0]

    def section(self, name):
        return self.text(f"section[@id='{name}']")

    def answer(self, name):
        return self.texts(f"*[@data-answer='{name}']")

    def rows(self, section, key="data-model"):
        return [row.get(key) for row in self.all(f"section[@id='{section}']//tr[@{key}]")]


def text_of(element):
    return " ".join("".join(element.itertext()).split())
