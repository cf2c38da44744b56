tilewright_add_layer(tuner tilewright_cache tilewright_core)
tilewright_embed(tilewright_tuner delay.kernel gather.kernel survey.kernel)
