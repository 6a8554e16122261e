<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="3" skipped="0" tests="5" time="0.049" timestamp="2027-01-02T09:55:22.979580+00:00" hostname="host"><testcase classname="test_a" name="test_first[a - b]" time="0.001"><failure message="AssertionError: assert 'a - b' == 'c'&#10;  &#10;  - c&#10;  + a - b">text = 'a - b'

    @pytest.mark.parametrize("text", ["a - b", "c"])
&gt;   def test_first(text): assert text == "c"
                          ^^^^^^^^^^^^^^^^^^
E   AssertionError: assert 'a - b' == 'c'
E     
E     - c
E     + a - b

test_a.py:3: AssertionError</failure></testcase><testcase classname="test_a" name="test_first[c]" time="0.005" /><testcase classname="test_a" name="test_old" time="0.000"><failure message="AssertionError: two&#10;  lines&#10;assert False">def test_old():
        pass
&gt;       assert False, "two\nlines"
E       AssertionError: two
E         lines
E       assert False

test_a.py:6: AssertionError</failure></testcase><testcase classname="test_b.TestGroup" name="test_first" time="0.000" /><testcase classname="test_b" name="test_second" time="0.000"><failure message="assert 1 == 2">&gt;   def test_second(): assert 1 == 2
                       ^^^^^^^^^^^^^
E   assert 1 == 2

test_b.py:4: AssertionError</failure></testcase></testsuite></testsuites>