// The browsers that are signed in.

import { button } from "./parts.js";
import { ask, leave } from "./server.js";

export const browsers = () => button("button", "Sign out", () => ask("sign-out").then(() => leave()));
