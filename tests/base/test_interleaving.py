from lexicon_pipelines.base.interleaving import complete, interleave


def spell(word, said):
    for letter in word:
        said.append(letter)
        yield
    return word.upper()


def test_generators_take_turns_and_their_results_keep_the_order_given():
    said = []
    assert interleave(spell(word, said) for word in ("abc", "", "x", "12")) == ["ABC", "", "X", "12"]
    assert "".join(said) == "ax1b2c"


def test_one_generator_runs_to_its_end():
    assert complete(spell("abc", [])) == "ABC"
