// What a Hugging Face config.json says of a model. The four families are one decoder with a few switches.
import { type Rotation, readRotation } from './frequencies.js';
import type { Settings } from './settings.js';

const CLASSES = {
  llama: 'LlamaForCausalLM',
  qwen2: 'Qwen2ForCausalLM',
  qwen3: 'Qwen3ForCausalLM',
  gemma2: 'Gemma2ForCausalLM',
} as const;

export type Family = keyof typeof CLASSES;

export interface Architecture {
  readonly family: Family;
  readonly vocabulary: number;
  readonly width: number;
  readonly feedForwardWidth: number;
  readonly queryHeads: number;
  readonly keyHeads: number;
  readonly headSize: number;
  /** For each layer, how many keys a token sees with its own, if that is limited. */
  readonly windows: readonly (number | undefined)[];
  readonly rotation: Rotation;
  readonly eps: number;
  readonly scoreScale: number;
  readonly scoreCap: number | undefined;
  readonly logitCap: number | undefined;
  /** Whether the embedding is also the output layer. */
  readonly isTied: boolean;
  /** The projections that have a bias. */
  readonly biased: readonly string[];
  readonly paddingId: number | undefined;
}

function readFamily(config: Settings): Family {
  const family = config.oneOf('model_type', Object.keys(CLASSES) as Family[]);
  if (config.has('architectures') && `${config.fields.architectures}` !== CLASSES[family]) {
    config.refuse('architectures', `["${CLASSES[family]}"]`);
  }
  if (config.has('quantization_config')) config.refuse('quantization_config', 'absent: use the unquantized model');
  if (config.flag('use_bidirectional_attention', false)) config.refuse('use_bidirectional_attention', 'false');
  if (family === 'gemma2') config.oneOf('hidden_activation', ['gelu_pytorch_tanh'], 'gelu_pytorch_tanh');
  else config.oneOf('hidden_act', ['silu'], 'silu');
  return family;
}

function readWindows(config: Settings, family: Family): (number | undefined)[] {
  const layers = config.count('num_hidden_layers');
  const slides = family === 'gemma2' || (family !== 'llama' && config.flag('use_sliding_window', false));
  const window = slides ? config.positiveOrOff('sliding_window', 4096) : undefined;
  const usual = Array.from({ length: layers }, (_, layer) => {
    const isLocal = family === 'gemma2' ? layer % 2 === 0 : layer >= Number(config.fields.max_window_layers ?? 28);
    return isLocal ? 'sliding_attention' : 'full_attention';
  });
  const types = config.fields.layer_types ?? usual;
  const isKnown = (type: unknown): boolean => type === 'sliding_attention' || type === 'full_attention';
  if (!Array.isArray(types) || types.length !== layers || !types.every(isKnown)) {
    config.refuse('layer_types', `sliding_attention or full_attention for each of ${layers} layers`);
  }
  return types.map((type) => (type === 'sliding_attention' ? window : undefined));
}

function readBiased(config: Settings, family: Family): string[] {
  if (family === 'qwen2') return ['q_proj', 'k_proj', 'v_proj'];
  return [
    ...(config.flag('attention_bias', false) ? ['q_proj', 'k_proj', 'v_proj', 'o_proj'] : []),
    ...(family === 'llama' && config.flag('mlp_bias', false) ? ['gate_proj', 'up_proj', 'down_proj'] : []),
  ];
}

/** A field that is absent has the default that transformers gives it. */
export function readArchitecture(config: Settings): Architecture {
  const family = readFamily(config);
  const isGemma = family === 'gemma2';
  const [width, queryHeads] = [config.count('hidden_size'), config.count('num_attention_heads')];
  const usualHeadSize = { gemma2: 256, qwen3: 128 }[family as string] ?? Math.floor(width / queryHeads);
  const headSize = config.count('head_dim', usualHeadSize);
  const { pad_token_id: paddingId } = config.fields;
  return {
    family,
    vocabulary: config.count('vocab_size'),
    width,
    feedForwardWidth: config.count('intermediate_size'),
    queryHeads,
    keyHeads: config.count('num_key_value_heads', isGemma ? 4 : queryHeads),
    headSize,
    windows: readWindows(config, family),
    rotation: readRotation(config, headSize),
    eps: config.positive('rms_norm_eps', 1e-6),
    scoreScale: (isGemma ? config.positive('query_pre_attn_scalar', 256) : headSize) ** -0.5,
    scoreCap: isGemma ? config.positiveOrOff('attn_logit_softcapping', 50) : undefined,
    logitCap: isGemma ? config.positiveOrOff('final_logit_softcapping', 30) : undefined,
    isTied: config.flag('tie_word_embeddings', isGemma),
    biased: readBiased(config, family),
    paddingId: typeof paddingId === 'number' ? paddingId : undefined,
  };
}
