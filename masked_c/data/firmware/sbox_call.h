/* How commands.c calls an S-box design. A word holds one bit of 32 S-boxes. */

/* The inputs are the shares of x, then the fresh words. */
#define DRAWN_WORDS (SHARE_WORDS + RANDOM_WORDS)
#define INPUT_WORDS DRAWN_WORDS

extern uint32_t sharesmith_inputs[INPUT_WORDS], sharesmith_outputs[SHARES][OUT_WORDS];

static uint32_t fixed_word(uint32_t fixed_input, unsigned index)
{
    return -(fixed_input >> index & 1);
}

static int is_value(unsigned word)
{
    return word < IN_WORDS;
}

static void complete_inputs(uint32_t if_fixed)
{
    (void)if_fixed;
}

static void measure(void)
{
    sharesmith_measured_call(sharesmith_outputs[0], sharesmith_inputs,
                             sharesmith_inputs + SHARE_WORDS);
}
