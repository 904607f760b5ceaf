"use strict";

// scripts/install.sh puts the linter's packages here, not in the project's root.
const tool = require("node:module").createRequire(`${__dirname}/.tools/node/`);

module.exports = [
  { ignores: ["**/.*/", "**/target/", "**/bin/", "**/obj/"] },
  tool("@eslint/js").configs.recommended,
  {
    languageOptions: { sourceType: "commonjs", globals: tool("globals").node },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", strict: "error" },
  },
  {
    files: ["src/observe/page/*.js"],
    languageOptions: { sourceType: "module", globals: tool("globals").browser },
  },
];
