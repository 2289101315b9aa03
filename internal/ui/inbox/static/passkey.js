// WebAuthn, with bytes as base64.

/** @typedef {{ticket: string, challenge: string, passkey?: string}} Prompt */

/** @param {string} text */
const decode = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));

/** @param {ArrayBuffer} bytes */
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));

/** @param {Promise<Credential | null>} request */
async function credential(request) {
  try {
    return /** @type {PublicKeyCredential} */ (await request);
  } catch (error) {
    throw error instanceof DOMException && error.name === "NotAllowedError" ? new Error("The passkey was not used, so nothing was signed.") : error;
  }
}

/**
 * Has a passkey sign, and returns the answer for the server.
 * @param {Prompt} prompt
 */
export async function answer({ ticket, challenge, passkey }) {
  const { rawId, response } = await credential(navigator.credentials.get({
    publicKey: { challenge: decode(challenge), userVerification: "required", allowCredentials: passkey ? [{ type: "public-key", id: decode(passkey) }] : [] },
  }));
  const { authenticatorData, clientDataJSON, signature } = /** @type {AuthenticatorAssertionResponse} */ (response);
  const assertion = { id: encode(rawId), authenticator_data: encode(authenticatorData), client_data: encode(clientDataJSON), signature: encode(signature) };
  return JSON.stringify({ ticket, assertion });
}

/**
 * Makes a passkey, and returns its public half and that half's fingerprint.
 * @param {string} name
 */
export async function create(name) {
  const random = () => crypto.getRandomValues(new Uint8Array(16));
  const [es256, ed25519, rs256] = [-7, -8, -257];
  const { rawId, response } = await credential(navigator.credentials.create({
    publicKey: {
      rp: { name: "writehold" },
      user: { id: random(), name, displayName: name },
      challenge: random(),
      pubKeyCredParams: [es256, ed25519, rs256].map((alg) => ({ type: "public-key", alg })),
      authenticatorSelection: { residentKey: "required", userVerification: "required" },
    },
  }));
  const key = /** @type {AuthenticatorAttestationResponse} */ (response).getPublicKey();
  if (!key) throw new Error("This browser does not disclose the passkey's public key. Try another.");
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", key), 0, 8);
  const hex = [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return { made: `${encode(rawId)}.${encode(key)}`, fingerprint: hex.replace(/.{4}(?=.)/g, "$&-") };
}
