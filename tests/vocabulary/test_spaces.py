from nmt.vocabulary.learned import learn_vocabulary

PLAIN, TYPESET = "Cela coûte 10 000 euros !", "Cela coûte 10\u202f000\xa0euros\u202f!"


def test_a_vocabulary_that_met_no_break_spaces_can_write_them():
    vocabulary = learn_vocabulary([TYPESET, PLAIN], 300)
    assert vocabulary.decode(vocabulary.encode_target([TYPESET, PLAIN])) == [TYPESET, PLAIN]
    assert vocabulary.encode_source([TYPESET]) == vocabulary.encode_source([PLAIN])


def test_any_other_gives_the_ids_of_plain_spaces():
    vocabulary = learn_vocabulary([PLAIN], 300)
    assert vocabulary.encode_target([TYPESET]) == vocabulary.encode_target([PLAIN])
