<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="5" failures="1" errors="0" time="0.012293166">
    <testsuite name="a.test.js" timestamp="2027-01-02T09:56:40.371Z" hostname="host" tests="3" failures="1" errors="0" skipped="1" time="0.007398069">
        <testcase classname="a.test.js" name="group &gt; first" time="0.001143044">
        </testcase>
        <testcase classname="a.test.js" name="group &gt; inner &gt; old" time="0.004596442">
            <failure message="expected 1 to be 2 // Object.is equality" type="AssertionError">
AssertionError: expected 1 to be 2 // Object.is equality

- Expected
+ Received

- 2
+ 1

 ❯ a.test.js:1:109
            </failure>
        </testcase>
        <testcase classname="a.test.js" name="group &gt; some day" time="0">
            <skipped/>
        </testcase>
    </testsuite>
    <testsuite name="b.test.js" timestamp="2027-01-02T09:56:40.382Z" hostname="host" tests="2" failures="0" errors="0" skipped="1" time="0.004895097">
        <testcase classname="b.test.js" name="first" time="0.001120069">
        </testcase>
        <testcase classname="b.test.js" name="second" time="0">
            <skipped/>
        </testcase>
    </testsuite>
</testsuites>
