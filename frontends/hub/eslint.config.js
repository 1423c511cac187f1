import js from "@eslint/js";

const parsers =
  "/^(innerHTML|outerHTML|insertAdjacentHTML|setHTML|setHTMLUnsafe|parseHTMLUnsafe|createContextualFragment|parseFromString|srcdoc|write|writeln)$/";

export default [
  js.configs.recommended,
  {
    rules: { eqeqeq: "error", "no-eval": "error", "no-new-func": "error", "no-var": "error", "prefer-const": "error" },
  },
  // tsc knows the browser's globals, and reports any other name.
  { files: ["app/**"], rules: { "no-undef": "off" } },
  {
    files: ["app/**"],
    ignores: ["app/js/view/markup.js"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: `MemberExpression[property.name=${parsers}]`,
          message: "Only view/markup.js turns text into markup.",
        },
      ],
    },
  },
];
