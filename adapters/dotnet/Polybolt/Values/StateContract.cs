using System.Reflection;
using System.Runtime.CompilerServices;
using System.Text.Json.Serialization;
using System.Text.Json.Serialization.Metadata;

namespace Polybolt.Values;

/// <summary>
/// Left to itself, System.Text.Json drops private fields, properties with no public setter and a derived class's members,
/// and turns a stack over. For state that would be a wrong answer, so each is either kept or refused.
/// </summary>
internal static class StateContract
{
    private const BindingFlags Own = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;

    public static void KeepEverything(JsonTypeInfo contract)
    {
        var type = contract.Type;
        if (Nullable.GetUnderlyingType(type) is not null) return;
        if (IsRuntimes(type))
        {
            var isPair = type.IsAssignableTo(typeof(ITuple)) || type.Name == typeof(KeyValuePair<,>).Name;
            var isLossy = contract.Kind == JsonTypeInfoKind.Object ? !isPair : type.Name.Contains("Stack", StringComparison.Ordinal);
            if (isLossy) throw new NotSupportedException($"a {type} would not be read back as it was");
        }
        else if (contract.Kind == JsonTypeInfoKind.Object)
        {
            KeepFields(contract);
            if (!type.IsAbstract && contract.CreateObject is null && !CanConstruct(contract))
            {
                contract.CreateObject = () => RuntimeHelpers.GetUninitializedObject(type);
            }
            if (!type.IsSealed) contract.OnSerializing += value => CheckNotDerived(value, type);
        }
    }

    private static bool IsRuntimes(Type type) => type.Namespace?.Split('.')[0] == nameof(System);

    private static void KeepFields(JsonTypeInfo contract)
    {
        var fields = new List<FieldInfo>();
        for (var type = contract.Type; type is not null && !IsRuntimes(type); type = type.BaseType) fields.AddRange(type.GetFields(Own));

        foreach (var property in contract.Properties.ToList())
        {
            var name = (property.AttributeProvider as MemberInfo)?.Name;
            if (fields.Find(field => NameOf(field) == name) is { } backing)
            {
                fields.Remove(backing);
                // One with no getter has [JsonIgnore].
                if (property.Get is not null) property.Set ??= backing.SetValue;
            }
            else if (property is { Set: null, AssociatedParameter: null })
            {
                // It is computed from the others.
                contract.Properties.Remove(property);
            }
        }
        foreach (var field in fields.Where(field => !field.IsDefined(typeof(JsonIgnoreAttribute))))
        {
            var property = contract.CreateJsonPropertyInfo(field.FieldType, NameOf(field));
            (property.Get, property.Set) = (field.GetValue, field.SetValue);
            contract.Properties.Add(property);
        }
    }

    // The compiler names the field of a property, or of a primary constructor's parameter, <Name>Suffix.
    private static string NameOf(FieldInfo field) => field.Name.TrimStart('<').Split('>')[0];

    private static bool CanConstruct(JsonTypeInfo contract) => contract.ConstructorAttributeProvider is ConstructorInfo constructor
        && constructor.GetParameters().Length == contract.Properties.Count(property => property.AssociatedParameter is not null);

    private static void CheckNotDerived(object value, Type declared)
    {
        if (value.GetType() == declared) return;
        throw new NotSupportedException(
            $"a {value.GetType().Name} would be read back as a {declared.Name}, unless that lists it in [JsonDerivedType]");
    }
}
