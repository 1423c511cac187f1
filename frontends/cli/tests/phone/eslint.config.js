import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  // Some functions are sent to the page, and run there.
  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
