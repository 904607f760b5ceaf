// Runs every public static method of the classes named …Tests; an argument picks those whose names contain it.
// Tests that need a real process start this program again with --component.
using System.Reflection;
using Polybolt.Tests;

if (args is ["--component", var component])
{
    await Components.RunAsync(component);
    return 0;
}

var tests = typeof(Check).Assembly.GetTypes()
    .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
    .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
    .Select(method => (Name: $"{method.DeclaringType!.Name}.{method.Name}", Method: method))
    .Where(test => args.All(test.Name.Contains));

var (passed, failed) = (0, 0);
foreach (var (name, method) in tests)
{
    try
    {
        await Task.Run(() => method.Invoke(null, BindingFlags.DoNotWrapExceptions, null, null, null) as Task ?? Task.CompletedTask)
            .WaitAsync(TimeSpan.FromMinutes(2));
        passed++;
    }
    catch (Exception error)
    {
        Console.WriteLine($"FAILED {name}: {error}\n");
        failed++;
    }
}
Console.WriteLine($"{passed} passed, {failed} failed");
return failed == 0 && passed > 0 ? 0 : 1;
