// What every page has: small helpers, and the theme.
const $ = (selector, parent = document) => parent.querySelector(selector);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const parsed = (html) => make("template", { innerHTML: html }).content.firstElementChild;

function keptTheme(chosen) {
  try {
    if (chosen) localStorage.setItem("skilled-theme", chosen);
    return localStorage.getItem("skilled-theme") ?? "";
  } catch {
    return chosen ?? ""; // Some hosts of CI artifacts forbid storage.
  }
}

const rootStyle = document.documentElement.style;
rootStyle.colorScheme = keptTheme();
$("#theme").onclick = () => {
  const now = rootStyle.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  rootStyle.colorScheme = keptTheme(now === "dark" ? "light" : "dark");
};
